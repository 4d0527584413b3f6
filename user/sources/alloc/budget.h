/* How much of the time a probe group may be armed, and how many of its hits may be samples, given
 * what it has cost. Pure arithmetic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Something that is earned at a steady rate, and saved for up to a second. */
struct allowance {
    double rate; /* for each nanosecond */
    double credit;
};

struct budget {
    bool are_links_quick;
    bool is_thrifty; /* it takes less while the rate of hits is steady */
    bool is_fresh;   /* in its first second, it has yet to spend most of its credit */
    double crowding; /* from 1: its budget is so many times smaller than it would be alone */
    double age_ns;
    double paced_ns;          /* since it last stayed armed */
    struct allowance time;    /* the target's */
    struct allowance samples; /* which cost allocbpf itself far more than they do the target */
    double trap_ns;
    double hit_rate; /* for each nanosecond that it is armed */
    double unrest;   /* by what part of that one interval lately differs from the last */
    double last_rate;
    double sample_ns; /* what a sample costs the target beside its trap */
};

/* The next interval. */
struct interval_plan {
    uint64_t gap_ns; /* before it; with 0 the probes stay armed */
    uint64_t length_ns;
    double weight;
    uint32_t thinning; /* one hit in so many is a sample */
};

/* The last interval, with the gap before it. */
struct interval_outcome {
    uint64_t elapsed_ns, armed_ns;
    double hits, samples, program_ns;
    bool was_armed_anew;
};

/* `share` is of a core's time. With `samples_per_s` of 0, every hit is a sample. It starts with all
 * the credit that it can hold, so that a short program is seen whole. */
struct budget budget_new(double share, double samples_per_s, double trap_ns, bool are_links_quick);

/* As for budget_new, but it gets only `part` of those samples, since others need the rest. It then
 * has fewer intervals too. */
void budget_set_rates(struct budget *budget, double share, double samples_per_s, double part);

void budget_account(struct budget *budget, const struct interval_outcome *outcome);

/* `chance` is a random number from 0 to 1. */
struct interval_plan budget_plan(const struct budget *budget, double chance);

/* The share of a core that the probe group is expected to cost from now on. */
double budget_spending(const struct budget *budget);

/* What the mean hit takes from a thread that does little else, whose caches are warm. */
double budget_hit_ns(const struct budget *budget, uint32_t thinning);
