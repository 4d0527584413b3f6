#include "work_map.h"

#include "arch/program.h"

#include <malloc.h>

#define MAX_CODE_BYTES (64U << 20)
#define MAX_CALLS 1000000
#define MAX_TEXT_BYTES 256
#define MAX_FILE_GAP_BYTES (64U << 10)
#define MAX_CALLER_LEVELS 2
#define FUNCTIONS_PER_RELEASE 2048

struct call {
    uint32_t caller, callee; /* indexes of functions, as all below */
    bool is_jump;
};

struct mark {
    const char *work;
    unsigned caller_levels;
};

struct work_map {
    GHashTable *work_by_start;

    /* While it is being made. */
    struct elf_image *image;
    const struct work_clues *clues;
    const GArray *functions;
    struct mark *marks;
    GArray *calls;
    const struct work_clue *last_file;
    guint last_in_file;
};

static bool matches(const char *pattern, const char *text)
{
    while (*pattern && *pattern == *text) {
        pattern++;
        text++;
    }
    return *pattern == *text || !strcmp(pattern, "*");
}

const struct work_clue *work_clue_for(const struct work_clues *clues, enum clue_kind kind,
                                      const char *text)
{
    for (const struct work_clue *clue = clues->list; *text && clue->pattern; clue++) {
        if (*clue->pattern == *text && clue->kind == kind && matches(clue->pattern, text))
            return clue;
    }
    return NULL;
}

static const struct code_range *function_at(const struct work_map *map, guint index)
{
    return &g_array_index(map->functions, struct code_range, index);
}

static bool find_function(const struct work_map *map, uint64_t start, guint *index)
{
    const struct code_range *function = code_ranges_find(map->functions, start);

    if (!function || function->start != start)
        return false;
    *index = (guint)(function - function_at(map, 0));
    return true;
}

static void mark(struct work_map *map, guint index, const char *work, unsigned caller_levels)
{
    struct mark *known = &map->marks[index];

    if (!known->work || (caller_levels > known->caller_levels && !strcmp(known->work, work)))
        *known = (struct mark){work, caller_levels};
}

void work_map_mark(struct work_map *map, uint64_t start, const char *work, unsigned caller_levels)
{
    guint index;

    if (find_function(map, start, &index))
        mark(map, index, work, caller_levels);
}

static const char *text_at(const struct work_map *map, uint64_t address)
{
    struct cursor bytes = elf_image_bytes(map->image, address);

    bytes = cursor_part(&bytes, MIN(cursor_left(&bytes), MAX_TEXT_BYTES));
    return cursor_string(&bytes);
}

/* A linker keeps the functions of one file together. */
static void note_file(struct work_map *map, guint index, const char *name)
{
    const struct work_clue *file = work_clue_for(map->clues, CLUE_FILE, name);
    uint64_t gap = function_at(map, index)->start - function_at(map, map->last_in_file)->start;
    guint first = file == map->last_file && gap < MAX_FILE_GAP_BYTES ? map->last_in_file : index;

    for (guint i = first; file && i <= index; i++)
        mark(map, i, file->work, 0);
    map->last_file = file;
    map->last_in_file = index;
}

static void read_function(struct work_map *map, guint index)
{
    const struct code_range *range = function_at(map, index);
    struct cursor bytes = elf_image_bytes(map->image, range->start);
    struct cursor code = cursor_part(&bytes, range->size);
    const struct work_clue *best = NULL;
    const char *file = NULL;

    for (struct code_reference found; code_next_reference(&code, range->start, &found);) {
        struct call call = {index, .is_jump = found.kind == REFERENCE_JUMP};

        if (found.kind == REFERENCE_ADDRESS) {
            const char *text = text_at(map, found.target);
            const struct work_clue *clue = work_clue_for(map->clues, CLUE_TEXT, text);

            best = clue && (!best || clue < best) ? clue : best;
            file = !file && g_str_has_suffix(text, ".c") ? text : file;
        } else if (found.target - range->start >= range->size && map->calls->len < MAX_CALLS &&
                   find_function(map, found.target, &call.callee)) {
            g_array_append_val(map->calls, call);
        }
    }
    if (best)
        mark(map, index, best->work, best->caller_levels);
    if (file)
        note_file(map, index, file);
}

/* A function's name is just before the pointer to it, or in a table where none is, just after. */
static void read_tables(struct work_map *map)
{
    g_autoptr(GArray) pointers = elf_image_pointers(map->image);
    guint index;

    for (guint i = 1; i + 1 < pointers->len; i++) {
        const struct elf_pointer *pointer = &g_array_index(pointers, struct elf_pointer, i);
        bool is_before = pointer[-1].place + sizeof(uint64_t) == pointer->place;

        if ((!is_before && pointer[1].place - sizeof(uint64_t) != pointer->place) ||
            !find_function(map, pointer->target, &index))
            continue;

        const struct work_clue *clue = work_clue_for(
            map->clues, CLUE_LISTED, text_at(map, pointer[is_before ? -1 : 1].target));

        if (clue)
            mark(map, index, clue->work, 0);
    }
}

static void mark_callers(struct work_map *map)
{
    for (unsigned level = MAX_CALLER_LEVELS; level; level--) {
        for (guint i = 0; i < map->calls->len; i++) {
            const struct call *call = &g_array_index(map->calls, struct call, i);

            if (map->marks[call->callee].caller_levels == level)
                mark(map, call->caller, map->marks[call->callee].work, level - 1);
        }
    }
}

/* A function that has jumped to another is no longer on the stack. That other one inherits its
 * work, unless it also serves different work. */
static void mark_tail_callees(struct work_map *map)
{
    struct heir {
        const char *work;
        bool is_jumped_to, is_shared;
    };
    g_autofree struct heir *heirs = g_new0(struct heir, map->functions->len);

    for (guint i = 0; i < map->calls->len; i++) {
        const struct call *call = &g_array_index(map->calls, struct call, i);
        const char *work = map->marks[call->caller].work;
        struct heir *heir = &heirs[call->callee];

        heir->is_shared |= work ? heir->work && strcmp(heir->work, work) != 0 : !call->is_jump;
        heir->is_jumped_to |= work && call->is_jump;
        heir->work = work ? work : heir->work;
    }
    for (guint i = 0; i < map->functions->len; i++) {
        if (heirs[i].is_jumped_to && !heirs[i].is_shared)
            mark(map, i, heirs[i].work, 0);
    }
}

/* Else all of the file would count as our memory at once. */
static void release_pages(struct elf_image *image)
{
    HOLD_ELF_LOCK;

    mapped_elf_release_pages(elf_image_elf(image));
}

static GHashTable *find_work(struct elf_image *image, const struct work_clues *clues)
{
    const GArray *functions = elf_image_functions(image);
    g_autofree struct mark *marks = g_new0(struct mark, functions->len);
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
    struct work_map map = {g_hash_table_new(NULL, NULL), image, clues, functions, marks, calls};
    uint64_t code_bytes = 0;

    for (guint i = 0; i < functions->len; i++)
        code_bytes += function_at(&map, i)->size;
    if (code_bytes > MAX_CODE_BYTES)
        return map.work_by_start;
    release_pages(image);
    if (clues->mark_more)
        clues->mark_more(&map, image);
    for (guint i = 0; i < functions->len; i++) {
        if (i % FUNCTIONS_PER_RELEASE == 0)
            release_pages(image);
        read_function(&map, i);
    }
    read_tables(&map);
    mark_callers(&map);
    mark_tail_callees(&map);
    for (guint i = 0; i < functions->len; i++) {
        if (marks[i].work)
            g_hash_table_insert(map.work_by_start, GSIZE_TO_POINTER(function_at(&map, i)->start),
                                (void *)marks[i].work);
    }
    return map.work_by_start;
}

static void free_map(void *map)
{
    g_hash_table_unref(((struct work_map *)map)->work_by_start);
    g_free(map);
}

/* Takes over `made`, which may be NULL. Another thread may have been quicker. */
static const struct work_map *kept_map(struct elf_image *image, struct work_map *made)
{
    HOLD_ELF_LOCK;
    const struct work_map *kept = g_datalist_get_data(elf_image_memos(image), "work");

    if (made && kept)
        free_map(made);
    else if (made)
        g_datalist_set_data_full(elf_image_memos(image), "work", made, free_map);
    return kept ? kept : made;
}

const struct work_map *work_map_of(struct elf_image *image, const struct work_clues *clues)
{
    const struct work_map *map = kept_map(image, NULL);

    if (map)
        return map;
    map = kept_map(image, g_memdup2(&(struct work_map){find_work(image, clues)}, sizeof(*map)));
    release_pages(image);
    malloc_trim(0);
    return map;
}

const char *work_map_at(const struct work_map *map, uint64_t start)
{
    return g_hash_table_lookup(map->work_by_start, GSIZE_TO_POINTER(start));
}
