/* What is at an address: chooses between the runtime's tables, the perf map and the ELF files, and
 * remembers the answers. */
#pragma once

#include "lines/assemblies.h"
#include "listing.h"
#include "perf_map.h"

struct symbolizer {
    struct process *process;
    struct managed *managed; /* or NULL */
    enum symbol_source source;
    GHashTable *points;        /* address, and whether it is a caller's -> struct code_point */
    GHashTable *symbols;       /* a set of struct symbol */
    GHashTable *types;         /* handle -> struct cached_type */
    GPtrArray *replaced_types; /* those that had no name at first, and may still be in use */
    GStringChunk *names;
    struct assemblies *assemblies;
    GHashTable *inlined_methods; /* the runtime's handle -> struct method, or NULL */
    GHashTable *native_modules;  /* struct module -> struct event_module */
    struct listing listing;
    unsigned unnamed_symbols;

    uint64_t epoch_ns; /* when time last advanced */
    uint64_t maps_epoch_ns, perf_map_epoch_ns, next_maps_ns;
    struct perf_map *perf_map, *stale_map;
    char *perf_map_path, *perf_map_problem;
    bool has_stale_names;
};

/* What is at one address. It is valid until locator_begin or locator_forget. */
struct code_point {
    struct symbol *symbol;
    struct code_place place;      /* with a module only if the code is native */
    struct code_info code;        /* whose name is now the symbol's */
    struct method *method;        /* NULL unless it has IL */
    struct expansion *expansions; /* see source_frames.c */
    uint64_t valid_until_ns;      /* 0: always */
};

/* Drops its expansions. */
void code_point_clear(struct code_point *point);
void code_point_free(void *point);

/* Before each unwinding. */
void locator_begin(struct symbolizer *self);
/* `pc` is a return address if `is_caller`. */
struct code_point *locator_find(struct symbolizer *self, uint64_t pc, bool is_caller);
/* The one symbol for that kind and name. */
struct symbol *locator_symbol(struct symbolizer *self, const struct code_info *code);
/* Returns whether the list of mappings was read again, which takes a bounded share of the time. */
bool locator_refresh_maps(struct symbolizer *self);
/* Whether the process has code of any kind at `address`. */
bool locator_has_code(struct symbolizer *self, uint64_t address);
/* Drops what is known of JIT code. */
void locator_forget(struct symbolizer *self);
