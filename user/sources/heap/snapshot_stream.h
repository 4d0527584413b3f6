/* Snapshots that a runtime makes and streams itself, in GCs that we cause. */
#pragma once

#include "heap_state.h"

/* So many of the full collections that began in that time were ours. */
struct own_collections {
    uint64_t from_ns, to_ns;
    unsigned count;
};

/* All zeros at first, but for `state` and `full_collections`. */
struct snapshot_stream {
    struct heap_state *state;
    struct snapshot *snapshot;
    struct heap_stream *stream; /* NULL between snapshots, like the above */
    bool is_asked, has_heard;
    guint read_source;
    unsigned silent_ticks, stopped_ticks;
    unsigned skipped; /* snapshots for the counter */
    struct own_collections
        own[2];             /* of the last stream, and the one before, whose records may be late */
    uint64_t full_begin_ns; /* of the one that is running, or 0 */
    uint64_t last_full_ns;
    GArray *full_collections; /* the beginnings of those that are not counted yet */
};

void snapshot_stream_note_gc(struct snapshot_stream *self, const struct gc_record *record);
void snapshot_stream_tick(struct snapshot_stream *self);

/* Waits a few seconds at most for what is under way or owed, and warns of the rest. */
void snapshot_stream_finish(struct snapshot_stream *self);
