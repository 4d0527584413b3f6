/* Where the traps belong, as the runtime compiles ASP.NET Core again and again. */
#pragma once

#include "coreclr/entry_points.h"
#include "flow/flow_reader.h"
#include "requests_records.h"

struct trap_places {
    uint64_t addresses[TRAP_COUNT];

    /* The rest are its own. */
    struct flow_reader *reader;
    const struct managed *managed;
    struct request_target *shared;
    struct coreclr_entry methods[TRAP_COUNT], caller;
    uint64_t next_search_ns;
};

/* Returns false until the process has a web host whose code is known. */
bool trap_places_find(struct trap_places *places, const struct managed *managed,
                      struct flow_reader *reader, struct request_target *shared);

/* Returns whether an address has changed. */
bool trap_places_update(struct trap_places *places);
