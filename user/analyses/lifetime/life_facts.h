/* The facts of lifetimes, and how their tables add up from them. */
#pragma once

#include "breakdown.h"

struct life_facts {
    struct facts *live;     /* its changes */
    struct facts *freed;    /* the detail is an age class, and the time the sum of their ages */
    struct facts *accounts; /* what tells how many were not followed */
};

struct life_facts life_facts_new(const struct recording *recording);

/* Takes an EVENT_ALLOC or an EVENT_OUTCOME, up to the end of the time that the rules keep. */
void life_facts_add(const struct life_facts *facts, const struct recording *recording,
                    const struct event *event);

void life_facts_break_down(const struct life_facts *facts, const struct sites *allocated,
                           struct report *report);
