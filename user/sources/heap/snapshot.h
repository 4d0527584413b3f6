/* One snapshot on its way from a runtime to events. They get made-up addresses, and no reference
 * or root that leads nowhere, which would crash mprof-report. */
#pragma once

#include "catalog.h"
#include "heap.h"
#include "heap_graph.h"
#include "memory_share.h"

struct snapshot {
    struct heap_graph *graph;
    struct catalog *catalog;
    uint32_t pid;
    struct memory_share *share;
    uint64_t time_ns;

    /* What it may cost us, up to its report. Past that it drops all, and takes no more. */
    uint64_t most_bytes, cost_bytes;

    /* For a walk. */
    bool (*is_held)(void *context);
    void *context;
    uint32_t sure_objects, sure_roots;

    bool has_begun;
    uint32_t written_objects, written_roots;
};

/* Takes over `share`. The caller owns the result, and sets its `most_bytes`. */
struct snapshot *snapshot_new(uint32_t pid, struct catalog *catalog, struct memory_share *share);
void snapshot_free(struct snapshot *snapshot);

bool snapshot_is_too_big(const struct snapshot *snapshot);

struct heap_sink snapshot_sink(struct snapshot *snapshot, struct symbolizer *symbolizer);

/* Emits a few milliseconds' worth of its events. Returns false once it has emitted the last. */
bool snapshot_write_some(struct snapshot *snapshot, struct event_sink sink);
