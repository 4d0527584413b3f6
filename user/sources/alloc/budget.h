/* How much of the time a probe group may be armed, given what it has cost. Pure arithmetic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct budget {
    bool are_links_quick;
    bool is_fresh;    /* it has yet to spend most of the credit that it started with */
    double share;     /* of a core's time that the probe group may cost */
    double credit_ns; /* earned and not spent */
    double cost_rate; /* the share of a core that it costs while armed */
};

/* The next interval. */
struct interval_plan {
    uint64_t gap_ns; /* before it; with 0 the probes stay armed */
    uint64_t length_ns;
    double weight;
};

/* The last interval, with the gap before it. */
struct interval_outcome {
    uint64_t elapsed_ns, armed_ns;
    double cost_ns; /* of its hits */
    bool was_armed_anew;
};

/* It starts with all the credit that it can hold, so that a short program is seen whole. */
struct budget budget_new(double share, bool are_links_quick);

void budget_account(struct budget *budget, const struct interval_outcome *outcome);

/* `chance` is a random number from 0 to 1. */
struct interval_plan budget_plan(const struct budget *budget, double chance);

/* The share of a core that the probe group is expected to cost from now on. */
double budget_spending(const struct budget *budget);
