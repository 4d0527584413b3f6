/* A heap's segments, one after another: in memory, or where that is short in a file without a name.
 * It holds the process's secrets, so it is in no core dump of ours and ends with us. A slot is 8
 * bytes of it, by their number. */
#pragma once

#include "heap_reader.h"

#define NO_SLOT UINT64_MAX

/* Long work calls it every few milliseconds, from any thread, and gives up if it returns false. */
struct progress {
    bool (*goes_on)(void *context);
    void *context;
};

struct heap_copy {
    GArray *segments; /* struct heap_segment, sorted. Its place is its first slot */
    uint64_t *slots;
    uint64_t slot_count, capacity_bytes, room_bytes;
    int fd; /* -1 if it is in memory */
    const struct heap_segment *last;
};

/* The bytes of those that hold objects. */
uint64_t heap_segments_bytes(const GArray *segments);

/* Readies a place for that many bytes, given the memory that all the work may take. The caller owns
 * the result. Returns NULL and sets `error` if there is none. */
struct heap_copy *heap_copy_new(uint64_t bytes, uint64_t room_bytes, GError **error);
void heap_copy_free(struct heap_copy *copy);
DEFINE_AUTOPTR(HeapCopy, heap_copy)

/* The segments must fit. Returns false and sets `error` on failure. */
bool heap_copy_fill(struct heap_copy *copy, const struct process *process, const GArray *segments,
                    struct progress progress, GError **error);

/* Gives back the memory of the slots before that one. */
void heap_copy_drop_before(const struct heap_copy *copy, uint64_t slot);

/* The segment that has the address, or NULL. */
static inline const struct heap_segment *heap_copy_segment_at(struct heap_copy *copy,
                                                              uint64_t address)
{
    if (!copy->last || address - copy->last->range.start >= copy->last->range.size)
        copy->last = code_ranges_find(copy->segments, address);
    return copy->last;
}

/* The slot that has the address, or NO_SLOT. */
static inline uint64_t heap_copy_slot_at(struct heap_copy *copy, uint64_t address)
{
    const struct heap_segment *segment = heap_copy_segment_at(copy, address);

    return segment ? segment->place + (address - segment->range.start) / 8 : NO_SLOT;
}

static inline uint64_t segment_end_slot(const struct heap_segment *segment)
{
    return segment->place + segment->range.size / 8;
}
