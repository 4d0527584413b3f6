/* Mono's logs tell of objects by their addresses. This finds an exception's type, and works out
 * outcomes from allocations, moves and heap snapshots. */
#pragma once

#include <allocbpf/event.h>

struct mono_objects;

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

void mono_objects_finish(struct mono_objects *objects, uint64_t time_ns);
