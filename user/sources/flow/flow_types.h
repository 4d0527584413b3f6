/* What each of a process's types is to a flow, worked out from its fields when it is first met. */
#pragma once

#include "catalog.h"
#include "coreclr/objects.h"
#include "target.h"

#include <allocbpf/flow.h>

#define MAX_AWAITER_FIELDS 16

struct known_type {
    struct flow_type flow;
    uint16_t task_flags; /* their offset, if it is a Task */
    bool is_lock;        /* a task that waits for a semaphore */
    bool is_delay;

    /* Of a FLOW_BOX or a FLOW_MACHINE. */
    struct il_code move_next;
    uint16_t awaiters[MAX_AWAITER_FIELDS]; /* the offsets of its fields for them. It ends in 0s */
};

struct flow_types;

/* `target` is a CoreCLR's, and must outlive the result, which the caller owns. */
struct flow_types *flow_types_new(const struct target *target);
void flow_types_free(struct flow_types *types);

/* After an unload. */
void flow_types_forget(struct flow_types *types);

struct coreclr_objects *flow_types_objects(const struct flow_types *types);

/* Never NULL. It lives until flow_types_forget. */
const struct known_type *flow_types_get(struct flow_types *types, uint64_t handle);

/* The stack that is `caller` with the state machine on top, at its await. */
uint32_t flow_types_push(struct flow_types *types, struct catalog *catalog, uint32_t caller,
                         struct awaiter awaiter);
