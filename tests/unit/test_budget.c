/* The budget against a made-up target. */
#include "alloc/budget.h"
#include "support.h"

#define SHARE 0.01
#define SAMPLES_PER_S 800
#define TRAP_NS 500
#define COLD_TRAP_NS 1000
#define SAMPLE_NS 1600

struct totals {
    double cost_share;    /* of the time */
    double weighted_time; /* the intervals' weighted lengths, over the time */
    double samples;       /* a second */
    int gaps;
};

static struct totals simulate(struct budget *budget, double hits_per_s, double seconds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    struct totals totals = {0};
    double time_ns = 0;

    while (time_ns < seconds * 1e9) {
        struct interval_plan plan = budget_plan(budget, g_rand_double(random));
        struct interval_outcome outcome = {
            .elapsed_ns = plan.gap_ns + plan.length_ns,
            .armed_ns = plan.length_ns,
            .hits = hits_per_s * (double)plan.length_ns / 1e9,
            .was_armed_anew = plan.gap_ns > 0,
        };

        outcome.samples = outcome.hits / plan.thinning;
        outcome.program_ns = outcome.samples * SAMPLE_NS / 1.5;
        budget_account(budget, &outcome);
        time_ns += (double)outcome.elapsed_ns;
        totals.cost_share += outcome.hits * COLD_TRAP_NS + outcome.samples * SAMPLE_NS;
        totals.samples += outcome.samples;
        totals.weighted_time += plan.weight * (double)plan.length_ns;
        totals.gaps += plan.gap_ns > 0;
    }
    totals.cost_share /= time_ns;
    totals.weighted_time /= time_ns;
    totals.samples /= time_ns / 1e9;
    return totals;
}

Test(budget, a_slow_target_stays_armed)
{
    struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, true);

    cr_assert_eq(simulate(&budget, 3000, 60).gaps, 0);
}

Test(budget, traps_beyond_its_samples_go_to_staying_armed)
{
    struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, true);

    simulate(&budget, 7000, 2);

    struct totals totals = simulate(&budget, 7000, 60);

    cr_assert_eq(totals.gaps, 0);
    /* It is steady, and so it needs only half. */
    cr_assert_float_eq(totals.samples, SAMPLES_PER_S / 2.0, SAMPLES_PER_S / 20.0, "%g",
                       totals.samples);
}

Test(budget, at_any_rate_it_spends_its_share_and_its_weights_cover_the_time)
{
    const double rates[] = {15e3, 50e3, 400e3};

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(rates); i++) {
        struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, i % 2);
        struct totals totals = simulate(&budget, rates[i / 2], 300);
        double share = i % 2 ? SHARE / 2 : SHARE; /* with quick links, a steady target needs half */

        cr_assert_float_eq(totals.cost_share, 0.95 * share, share / 10, "case %zu: %g", i,
                           totals.cost_share);
        cr_assert_float_eq(totals.weighted_time, 1, 0.05, "case %zu", i);
    }
}

Test(budget, a_long_rest_earns_no_more_than_a_seconds_worth)
{
    struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, true);

    simulate(&budget, 0, 600);
    cr_assert_lt(simulate(&budget, 0.6e9 / (COLD_TRAP_NS + SAMPLE_NS), 4).cost_share, SHARE * 1.35);
}

Test(budget, a_short_program_with_a_costly_start_is_seen_whole)
{
    struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, true);

    /* Half of the credit goes in 40 ms, at 12.5 times the share. */
    cr_assert_eq(simulate(&budget, SHARE / 2 * 1e9 / (COLD_TRAP_NS + SAMPLE_NS) / 0.04, 0.04).gaps,
                 0);
    cr_assert_eq(simulate(&budget, 6e3, 0.1).gaps, 0);
}

Test(budget, a_short_burst_that_uses_up_the_credit_is_still_sampled)
{
    struct budget budget = budget_new(SHARE, SAMPLES_PER_S, TRAP_NS, true);

    cr_assert_eq(simulate(&budget, 1e6, 0.01).gaps, 0);
    cr_assert_geq(simulate(&budget, 1e6, 0.04).gaps, 3);
}
