/* The usual reasons for a large heap, where they matter in this one. */
#pragma once

#include "path_names.h"

struct cause_row {
    const char *cause; /* a word, for scripts */
    uint64_t count, bytes;
    struct spelled_path path; /* empty if it has many */
    const char *text, *cure;
    uint32_t pid;
};

/* The largest first. They last as long as the report. */
GArray *causes_of(struct report *report, const struct heap_summary *summary, uint32_t pid);
