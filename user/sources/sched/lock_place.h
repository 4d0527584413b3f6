/* Which lock of the class library a blocked thread waits for. Its methods have no probes, but they
 * keep `this` on the stack, and for one call stack always in the same place. */
#pragma once

#include "sched_records.h"
#include "target.h"

struct lock_search {
    const struct target *target;
    const struct stack_sample *sample;
    const char *type;
    uint64_t managed_sp, caller_sp; /* the lock's managed frames lie between these */
    struct mark_path *paths;        /* the target's MARK_PATHS, to which it adds the type's */
};

/* Returns an enum lock_place, and unless that is PLACE_UNKNOWN sets the lock's `mark`. */
uint16_t lock_place_find(const struct lock_search *search, uint64_t *mark);
