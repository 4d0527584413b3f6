/* The threads that are asleep, and where. It polls, so it costs the target nothing. */
#pragma once

#include "source.h"

struct blocked_thread {
    uint32_t tid;
    enum span_state state; /* SPAN_LOCK or one after it */
    uint32_t stack;        /* logical, and with the frames in which it waits */
    struct stack_flow flow;
};

extern const struct source_ops blocked_source;

/* The struct blocked_thread of the target that `peer` records, as they are now. Those that the
 * runtime has no work for are left out. It polls, unless the last poll is under a millisecond old.
 * The array is valid until the caller returns to the main loop or calls this again. */
const GArray *blocked_threads_now(const struct source_state *peer);
