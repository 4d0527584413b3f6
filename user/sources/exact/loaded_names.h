/* Lists the methods and types that a target has loaded, so that a limit can tell code that
 * allocates nothing from a mistyped filter. */
#pragma once

#include "target.h"

#include <allocbpf/event.h>

struct loaded_names {
    const struct target *target;
    struct event_sink sink;
    uint64_t due_ns;
};

/* Emits an EVENT_LOADED for each name that is new. */
void loaded_names_list(struct loaded_names *names);

/* The same, unless the last time was too recent for what it cost. */
void loaded_names_list_if_due(struct loaded_names *names);
