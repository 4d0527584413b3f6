/* What each function of a runtime's binary is busy with, from clues that a stripped file still has.
 * A function's callees count as it does, so only the ways into each part need to be known. */
#pragma once

#include "process/process.h"

#include <allocbpf/work.h>

enum clue_kind {
    CLUE_TEXT,   /* a string that the function refers to */
    CLUE_FILE,   /* the same, for its source file. Those between two such functions count too */
    CLUE_LISTED, /* its name in a table of pointers */
    CLUE_SYMBOL,
    CLUE_THREAD, /* the kernel's name of a thread, for when no function tells */
};

/* Of those that match, the first counts. A list ends in one without a pattern. */
struct work_clue {
    enum clue_kind kind;
    const char *pattern; /* which may end in * */
    const char *work;
    unsigned caller_levels; /* of CLUE_TEXT: how many levels of its callers count too */
};

struct work_map;

struct work_clues {
    const struct work_clue *list;

    /* Both may be NULL. The first marks what only machine code tells. The second gives the work of
     * a whole module other than the runtime's own, or NULL if its functions differ. */
    void (*mark_more)(struct work_map *map, struct elf_image *image);
    const char *(*work_of_module)(const struct module *module);
};

/* NULL if none matches. */
const struct work_clue *work_clue_for(const struct work_clues *clues, enum clue_kind kind,
                                      const char *text);

/* The first call for an image reads all its code, and the image keeps the result. */
const struct work_map *work_map_of(struct elf_image *image, const struct work_clues *clues);

/* Of the function that starts there, or NULL. */
const char *work_map_at(const struct work_map *map, uint64_t start);

/* For `mark_more`. It counts before any clue in the list. */
void work_map_mark(struct work_map *map, uint64_t start, const char *work, unsigned caller_levels);
