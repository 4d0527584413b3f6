/* One snapshot on its way from a runtime to events. They get made-up addresses, and no reference
 * or root that leads nowhere, which would crash mprof-report. */
#pragma once

#include "catalog.h"
#include "heap.h"
#include "heap_graph.h"

struct shot {
    struct heap_graph *graph;
    struct catalog *catalog;
    uint32_t pid;
    uint64_t time_ns;

    /* For a walk. */
    bool (*is_held)(void *context);
    void *context;
    uint32_t sure_objects, sure_roots;

    bool has_begun;
    uint32_t written_objects, written_roots;
};

/* The caller owns the result. */
struct shot *shot_new(uint32_t pid, struct catalog *catalog);
void shot_free(struct shot *shot);

struct heap_sink shot_sink(struct shot *shot, struct symbolizer *symbolizer);

/* Emits a few milliseconds' worth of its events. Returns false once it has emitted the last. */
bool shot_write_some(struct shot *shot, struct event_sink sink);
