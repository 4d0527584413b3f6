/* What a blocked thread waits for, and whether it is merely idle, from its frames. */
#pragma once

#include "name_table.h"

enum wait_kind {
    WAIT_FOR_LOCK,
    WAIT_FOR_IO,
    WAIT_IN_SLEEP,
    WAIT_FOR_GC,
    WAIT_FOR_TASK,
    WAIT_FOR_RUNTIME,
    WAIT_FOR_OTHER,
    WAIT_KINDS,
};

/* The same words as the timeline's, and two more. */
static const char *const wait_kind_names[WAIT_KINDS] = {[WAIT_FOR_LOCK] = "lock",
                                                        [WAIT_FOR_IO] = "io",
                                                        [WAIT_IN_SLEEP] = "sleep",
                                                        [WAIT_FOR_GC] = "collection",
                                                        [WAIT_FOR_TASK] = "sync over async",
                                                        [WAIT_FOR_RUNTIME] = "runtime",
                                                        [WAIT_FOR_OTHER] = "wait"};

struct wait_frames {
    bool is_idle;          /* on any thread */
    bool is_idle_if_apart; /* on a thread of its own. On the pool's it keeps others waiting */
    bool is_sync_over_async, is_in_sleep, is_in_runtime;
    bool is_in_main; /* Main itself waits */
};

/* `names` has the runtime's spelling, and hides no frames of a wait. */
struct wait_frames wait_frames_of(const struct name_table *names, uint32_t stack);

enum wait_kind wait_kind_of(struct wait_frames frames, enum span_state state);
