/* The budget against a made-up target. */
#include "alloc/budget.h"
#include "support.h"

#define SHARE 0.01
#define HIT_NS 1500

struct totals {
    double cost_share;    /* of the time */
    double weighted_time; /* the intervals' weighted lengths, over the time */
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
            .cost_ns = HIT_NS * hits_per_s * (double)plan.length_ns / 1e9,
        };

        budget_account(budget, &outcome);
        time_ns += (double)outcome.elapsed_ns;
        totals.cost_share += outcome.cost_ns;
        totals.weighted_time += plan.weight * (double)plan.length_ns;
        totals.gaps += plan.gap_ns > 0;
    }
    totals.cost_share /= time_ns;
    totals.weighted_time /= time_ns;
    return totals;
}

Test(budget, a_slow_target_stays_armed)
{
    struct budget budget = budget_new(SHARE, true);

    cr_assert_eq(simulate(&budget, 3000, 60).gaps, 0);
}

Test(budget, at_any_rate_it_spends_its_share_and_its_weights_cover_the_time)
{
    const double rates[] = {10e3, 50e3, 400e3};

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(rates); i++) {
        struct budget budget = budget_new(SHARE, i % 2);
        struct totals totals = simulate(&budget, rates[i / 2], 300);

        cr_assert_float_eq(totals.cost_share, 0.95 * SHARE, SHARE / 10, "case %zu: %g", i,
                           totals.cost_share);
        cr_assert_float_eq(totals.weighted_time, 1, 0.05, "case %zu", i);
    }
}

Test(budget, a_long_rest_earns_no_more_than_a_seconds_worth)
{
    struct budget budget = budget_new(SHARE, true);

    simulate(&budget, 0, 600);
    cr_assert_lt(simulate(&budget, 400e3, 4).cost_share, SHARE * 1.35);
}

Test(budget, a_short_program_with_a_costly_start_is_seen_whole)
{
    struct budget budget = budget_new(SHARE, true);

    /* Half of the credit goes in 40 ms, at 12.5 times the share. */
    cr_assert_eq(simulate(&budget, SHARE / 2 * 1e9 / HIT_NS / 0.04, 0.04).gaps, 0);
    cr_assert_eq(simulate(&budget, 10e3, 0.1).gaps, 0);
}
