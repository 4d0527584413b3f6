/* Mono's logs tell of objects by their addresses. This follows them as they move, and works out
 * outcomes from allocations, moves and heap snapshots. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

struct mono_objects;

struct object_identity {
    uint64_t number; /* from 1 */
    uint32_t type;   /* as it was first known, or 0 */
};

struct mono_root {
    uint64_t slot, address;
};

/* Without `follows` it emits no outcomes, and takes little time and memory. The caller owns the
 * result. */
struct mono_objects *mono_objects_new(uint32_t pid, bool follows, struct event_sink sink);
void mono_objects_free(struct mono_objects *objects);

void mono_objects_add(struct mono_objects *objects, uint64_t address, const struct event *alloc);
void mono_objects_move(struct mono_objects *objects, uint64_t from, uint64_t to);
void mono_objects_note_gc(struct mono_objects *objects, const struct event *gc);

void mono_objects_see(struct mono_objects *objects, uint64_t address);
void mono_objects_end_snapshot(struct mono_objects *objects);

/* 0 unless it was allocated lately. */
uint32_t mono_objects_type_at(const struct mono_objects *objects, uint64_t address);

/* The same for as long as it lives. */
struct object_identity mono_objects_identify(struct mono_objects *objects, uint64_t address);

/* Mono lists a GC's roots before it is known whether a snapshot follows. This is a place for those
 * struct mono_root, which each pause and snapshot empties. */
GArray *mono_objects_roots(const struct mono_objects *objects);

void mono_objects_finish(struct mono_objects *objects, uint64_t time_ns);
