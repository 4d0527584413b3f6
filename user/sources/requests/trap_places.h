/* Where the traps belong, as the runtime compiles ASP.NET Core again and again. Requests are missed
 * until a trap has followed, so the pacer's thread looks, which nothing holds up. */
#pragma once

#include "flow/flow_reader.h"
#include "requests_records.h"

struct trap_places;

/* NULL until the process has a web host whose code is known. The caller owns the result. */
struct trap_places *trap_places_new(const struct managed *managed, struct flow_reader *reader,
                                    struct request_target *shared);
void trap_places_free(struct trap_places *places);

/* On the recorder's thread. It costs little once ProcessRequests has been found. */
void trap_places_find_caller(struct trap_places *places);

/* On one thread at a time. */
void trap_places_now(struct trap_places *places, uint64_t addresses[static TRAP_COUNT]);
