/* The timeline's facts, and how its tables add up from them. */
#pragma once

#include "breakdown.h"

/* Their details are a state and a core, a core, and a waker. */
struct span_facts {
    struct facts *threads, *cores, *wakers;
};

struct span_facts span_facts_new(const struct recording *recording);

/* Takes an EVENT_SPAN within the time that the rules keep. */
void span_facts_add(const struct span_facts *facts, const struct recording *recording,
                    const struct event *event);

void span_facts_break_down(const struct span_facts *facts, struct report *report);
