/* The recorder's side of flow_walk.h, for what stands still: a thread that is asleep, or a request
 * that is suspended. What it reads while a GC runs means nothing. */
#pragma once

#include "flow_types.h"

#define READER_LINES 16
#define READER_LINE_BYTES 512

struct flow_reader {
    struct flow_target target;
    const struct process *process;
    struct flow_types *types; /* NULL on another thread, which asks BPF's table */
    int types_fd;

    uint64_t addresses[READER_LINES];
    uint8_t lines[READER_LINES][READER_LINE_BYTES];
};

#include <allocbpf/flow_walk.h>

/* Time has passed, so it forgets what it has read. */
static inline void flow_reader_refresh(struct flow_reader *reader)
{
    memset(reader->addresses, 0, sizeof(reader->addresses));
}

void flow_reader_read(struct flow_reader *reader, void *bytes, size_t size, uint64_t address);
struct flow_type flow_reader_type(const struct flow_reader *reader, uint64_t handle);

/* Here a target is always the first member of a reader. */
FLOW_STEP void flow_read(const struct flow_target *target, void *bytes, __u32 size, __u64 address)
{
    flow_reader_read((struct flow_reader *)target, bytes, size, address);
}

FLOW_STEP struct flow_type flow_type_of(const struct flow_target *target, __u64 type_handle)
{
    return flow_reader_type((const struct flow_reader *)target, type_handle);
}

/* As BPF does for the current thread. The header is left alone. */
void flow_reader_find(struct flow_reader *reader, const struct stack_sample *sample,
                      struct flow_record *flow);
