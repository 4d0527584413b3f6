/* The threads that are asleep, and where. It polls, so it costs the target nothing. */
#pragma once

#include "source.h"

struct blocked_thread {
    uint32_t tid;
    enum span_state state; /* SPAN_LOCK or one after it */
    uint32_t stack;        /* logical. At a lock, it ends in the method that wants that */
    struct stack_flow flow;
};

extern const struct source_ops blocked_source;

/* The struct blocked_thread of the target that `peer` records, as they are now. Those without
 * managed frames and the pool's idle ones are left out. It polls, unless the last poll is under a
 * millisecond old. The array is valid until the caller returns to the main loop or calls this
 * again. */
const GArray *blocked_threads_now(const struct source_state *peer);

/* How many of the thread pool's threads were blocked in their work at the last poll. */
uint32_t blocked_workers(const struct source_state *peer);
