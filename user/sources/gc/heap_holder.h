/* The recorder's side of heap_hold.bpf.c, for sources that read a heap while its GC waits. */
#pragma once

#include "heap_hold_records.h"
#include "source.h"

struct heap_holder {
    volatile struct heap_hold *shared;
    uint64_t number; /* of the last RECORD_HEAP */
};

/* The `open` of such a source. */
void *heap_holder_open(void);

/* Before PROBE_HEAP is armed. `patience_ns` is as in struct heap_hold. */
void heap_holder_init(struct heap_holder *holder, const struct source_state *state,
                      uint64_t patience_ns);

/* Tells the GC that we are getting on, and returns whether it still waits. */
bool heap_holder_is_held(void *holder);

/* From now on nobody need wait. */
void heap_holder_let_go(const struct heap_holder *holder);
