/* What is at an address: chooses between the runtime's tables, the perf map and the ELF files, and
 * remembers the answers. */
#pragma once

#include "listing.h"
#include "perf_map.h"

struct symbolizer {
    struct process *process;
    struct managed *managed; /* or NULL */
    enum symbol_source source;
    GHashTable *locations;     /* address, and whether it is a caller's -> struct location */
    GHashTable *symbols;       /* a set of struct symbol */
    GHashTable *types;         /* handle -> struct cached_type */
    GPtrArray *replaced_types; /* those that had no name at first, and may still be in use */
    GStringChunk *names;
    struct listing listing;
    unsigned unnamed_symbols;

    uint64_t epoch_ns; /* when time last advanced */
    uint64_t maps_epoch_ns, perf_map_epoch_ns, next_maps_ns;
    struct perf_map *perf_map, *stale_map;
    char *perf_map_path, *perf_map_problem;
    bool has_stale_names;
};

/* It is valid until the next call. */
struct location {
    struct symbol *symbol;
    struct code_info code;   /* whose name is now the symbol's */
    uint64_t valid_until_ns; /* 0: always */
};

/* `pc` is a return address if `is_caller`. */
const struct location *locator_find(struct symbolizer *self, uint64_t pc, bool is_caller);
/* Whether the process has code of any kind at `address`. */
bool locator_has_code(struct symbolizer *self, uint64_t address);
/* Drops what is known of JIT code. */
void locator_forget(struct symbolizer *self);
