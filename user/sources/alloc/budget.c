#include "budget.h"

#include <allocbpf/units.h>
#include <glib.h>

#define MAX_CREDIT_SECONDS 1.0
#define CREDIT_HORIZON_NS (0.3 * (double)NS_PER_S) /* to spend credit, or make up a deficit */
#define FRESH_CREDIT_SHARE 0.25 /* left when intervals begin, so that they begin densely */
#define ALWAYS_ARMED_ABOVE 0.85
#define CHECK_NS (10 * NS_PER_MS)
#define QUIET_CHECK_NS (40 * NS_PER_MS)

/* The cost rate must rise faster than it falls, or each burst overspends. */
#define RISE 0.5
#define FALL 0.125

struct timing {
    double period_ns;     /* the usual time from one interval to the next */
    double max_period_ns; /* at the least duty; an epoch must not go without an interval */
    double min_interval_ns, max_interval_ns;
    double arming_ns; /* what patching its code in and out again costs the target */
};

/* Many short intervals see more of a program's phases than few long ones. */
static const struct timing quick_links = {50e6, 100e6, 0.3e6, 20e6, 100e3};
/* Without uprobe_multi, links close one after another, and none opens meanwhile. */
static const struct timing slow_links = {500e6, 500e6, 1.5e6, 100e6, 300e3};

static const struct timing *timing_of(const struct budget *budget)
{
    return budget->are_links_quick ? &quick_links : &slow_links;
}

static double max_credit_ns(const struct budget *budget)
{
    return budget->share * MAX_CREDIT_SECONDS * (double)NS_PER_S;
}

struct budget budget_new(double share, bool are_links_quick)
{
    struct budget budget = {.are_links_quick = are_links_quick, .is_fresh = true, .share = share};

    budget.credit_ns = max_credit_ns(&budget);
    return budget;
}

void budget_account(struct budget *budget, const struct interval_outcome *outcome)
{
    double cost_ns = outcome->cost_ns;
    double rate = cost_ns / (double)MAX(outcome->armed_ns, 1), limit_ns = max_credit_ns(budget);

    budget->cost_rate += (rate - budget->cost_rate) * (rate > budget->cost_rate ? RISE : FALL);
    if (outcome->was_armed_anew)
        cost_ns += timing_of(budget)->arming_ns;
    budget->credit_ns += budget->share * (double)outcome->elapsed_ns - cost_ns;
    budget->credit_ns = CLAMP(budget->credit_ns, -limit_ns, limit_ns);
    budget->is_fresh &= budget->credit_ns > FRESH_CREDIT_SHARE * limit_ns;
}

/* The share of the time to be armed. */
static double duty_of(const struct budget *budget)
{
    const struct timing *timing = timing_of(budget);
    double allowed = budget->share + budget->credit_ns / CREDIT_HORIZON_NS;

    if (budget->is_fresh || allowed >= budget->cost_rate * ALWAYS_ARMED_ABOVE)
        return 1;
    return MAX(allowed / MAX(budget->cost_rate, 1e-9),
               timing->min_interval_ns / timing->max_period_ns);
}

struct interval_plan budget_plan(const struct budget *budget, double chance)
{
    const struct timing *timing = timing_of(budget);
    double duty = duty_of(budget);
    double length_ns =
        CLAMP(duty * timing->period_ns, timing->min_interval_ns, timing->max_interval_ns);
    bool is_quiet = budget->cost_rate < budget->share / 8;

    /* Always armed, an interval's end is only a time to look at the cost. */
    if (duty == 1)
        return (struct interval_plan){0, is_quiet ? QUIET_CHECK_NS : CHECK_NS, 1};
    /* Gaps vary, so that intervals cannot fall into step with the program, but not by so much that
     * they leave long stretches unseen. */
    return (struct interval_plan){
        .gap_ns = (uint64_t)(length_ns * (1 / duty - 1) * (0.5 + chance)),
        .length_ns = (uint64_t)length_ns,
        .weight = 1 / duty,
    };
}

double budget_spending(const struct budget *budget)
{
    return MIN(budget->cost_rate, budget->share);
}
