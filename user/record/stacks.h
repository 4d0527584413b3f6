/* From a raw stack to the stack that is shown. Below its innermost managed method, that leaves out
 * the runtime's own frames, and the C library's at the thread's root. */
#pragma once

#include "catalog.h"

#include <allocbpf/records.h>
#include <allocbpf/symbolizer.h>

struct stacks;

/* Both arguments must outlive the result, which the caller owns. */
struct stacks *stacks_new(struct symbolizer *symbolizer, struct catalog *catalog);
void stacks_free(struct stacks *stacks);

/* The first keeps all that the innermost managed method called, and the second ends at it.
 * `thread_work` is what the runtime's frames are busy with if none of them tells, or NULL. */
uint32_t stacks_to_leaf(struct stacks *stacks, const struct stack_sample *sample,
                        const char *thread_work);
uint32_t stacks_of_record(struct stacks *stacks, const struct record_header *record,
                          struct stack_registers registers);

/* As stacks_of_record, where `type` is being allocated. That may be NULL, and so may `steps`. If
 * the stack is whole, it gets the struct stack_step that decide it: no frame from the last of them
 * on is shown. Otherwise it is emptied. */
uint32_t stacks_of_object(struct stacks *stacks, const struct stack_sample *sample,
                          const struct type_info *type, GArray *steps);

/* The work that the last sample's thread was doing. All zeros without --async. */
struct stack_flow {
    uint32_t labels;
    uint64_t request; /* tells apart those that are in flight, or 0 */
    uint32_t route;   /* the labels without the trace, whose id lasts */
};

struct stack_flow stacks_last_flow(const struct stacks *stacks);

/* A sample's innermost `own_frames` are shown on top of its awaiters, and the rest are left out. */
struct logical_stack {
    size_t own_frames; /* 0 if the stack is shown as it is */
    uint32_t awaiters; /* a stack of up to MAX_AWAITERS frames and NAME_TRUNCATED */
    struct stack_flow flow;
};

struct flow_finder {
    struct logical_stack (*find)(void *context, const struct stack_sample *sample,
                                 const struct stack_frame *frames, size_t count);
    void *context;
};

/* From now on it is asked about each sample. All zeros for none. */
void stacks_set_flow_finder(struct stacks *stacks, struct flow_finder finder);

/* As symbolizer_awaiter, with the catalog's ids. */
struct frame_tags stacks_awaiter(struct stacks *stacks, const struct il_code *code, int32_t state);

/* The stack of the last such steps, without the `first` innermost. */
uint32_t stacks_of_steps(struct stacks *stacks, const GArray *steps, guint first);

/* The stack of one method, given the runtime's own handle for it. */
uint32_t stacks_of_method(struct stacks *stacks, uint64_t handle);

/* The stack of what has none. */
uint32_t stacks_unknown(struct catalog *catalog);

/* The stack that follows a record, with the registers that go with it. */
struct stack_sample stack_sample_of(const struct record_header *record,
                                    struct stack_registers registers);

/* Names the frames that the perf map did not list when they were first seen. The last time, those
 * that it still does not list become NAME_UNKNOWN. */
void stacks_name_late(struct stacks *stacks, bool is_last);
