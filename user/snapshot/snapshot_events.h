/* Turns a marked heap into events. Objects get made-up addresses, and no reference or root leads
 * nowhere, which would crash mprof-report. The copy's memory is given back on the way. */
#pragma once

#include "catalog.h"
#include "heap_marks.h"

struct snapshot_events {
    struct heap_objects *heap;
    const struct heap_marks *marks;
    const uint64_t *duplicates; /* a bitmap */
    const GArray *notes;        /* struct event_note, with slots as their addresses */
    struct event_snapshot facts;

    /* All zeros at first. The owner frees `ranks`. */
    uint32_t *ranks; /* the live objects before each word of the marks */
    uint16_t loader_field, value_field;
    uint64_t next_slot, next_reference;
    guint next_root, next_note;
};

/* As snapshot_write_some. */
bool snapshot_events_write_some(struct snapshot_events *events, const struct event *first,
                                struct catalog *catalog, struct event_sink sink);
