#include "budget.h"

#include "alloc_records.h"

#include <allocbpf/units.h>
#include <glib.h>
#include <math.h>

#define MAX_CREDIT_NS (double)NS_PER_S
#define CREDIT_HORIZON_NS (0.3 * (double)NS_PER_S) /* to spend credit, or make up a deficit */
#define FRESH_CREDIT_SHARE 0.25 /* left when intervals begin, so that they begin densely */
#define ALWAYS_ARMED_ABOVE 0.85
#define FIRST_GAP_NS 4e6
#define CHECK_NS (10 * NS_PER_MS)
#define QUIET_CHECK_NS (40 * NS_PER_MS)
#define MAX_CHECK_STRETCH 2.5
/* In the middle of a program a trap costs more than in a loop of traps, and a sample's copies push
 * the program out of the caches. Both are from the benchmark. */
#define COLD_TRAP_FACTOR 2.0
#define COLD_SAMPLE_FACTOR 1.5
#define WARM_TRAP_FACTOR 1.3 /* in a tight loop of allocations */
/* Samples that follow one another tell much the same, so the rest goes to seeing more of the time.
 */
#define USUAL_SHARE_IN_SAMPLES 0.5
#define MIN_SHARE_IN_SAMPLES 0.25
#define STEADY_UNREST 0.1
#define LEAST_SHARE_OF_SAMPLES 0.4 /* even while in debt */

/* The rate of hits must rise faster than it falls, or each burst overspends. */
#define RISE 0.5
#define FALL 0.125
#define CALMING 0.03 /* many intervals in a row can miss a short phase */

struct timing {
    double period_ns;     /* from one interval to the next, for a program with phases */
    double max_period_ns; /* for a steady one; an epoch must not go without an interval */
    double min_interval_ns, max_interval_ns;
    double arming_ns; /* what patching its code in and out again costs the target */
};

/* Many short intervals see more of a program's phases than few long ones. But each takes allocbpf
 * about half a millisecond. */
static const struct timing quick_links = {50e6, 200e6, 0.3e6, 100e6, 50e3};
/* Without uprobe_multi, links close one after another, and none opens meanwhile. */
static const struct timing slow_links = {500e6, 500e6, 1.5e6, 100e6, 300e3};

static const struct timing *timing_of(const struct budget *budget)
{
    return budget->are_links_quick ? &quick_links : &slow_links;
}

static double period_ns(const struct budget *budget)
{
    const struct timing *timing = timing_of(budget);

    if (!budget->is_thrifty)
        return timing->period_ns;
    return CLAMP(timing->max_period_ns * STEADY_UNREST / MAX(budget->unrest, 1e-6),
                 timing->period_ns, timing->max_period_ns);
}

/* A steady program needs less of everything. */
static double thrift_of(const struct budget *budget)
{
    return sqrt(period_ns(budget) / timing_of(budget)->period_ns);
}

static void spend(struct allowance *allowance, double amount, uint64_t elapsed_ns)
{
    double limit = allowance->rate * MAX_CREDIT_NS;

    allowance->credit += allowance->rate * (double)elapsed_ns - amount;
    allowance->credit = CLAMP(allowance->credit, -limit, limit);
}

static double allowed_rate(const struct allowance *allowance)
{
    return allowance->rate + allowance->credit / CREDIT_HORIZON_NS;
}

struct budget budget_new(double share, double samples_per_s, double trap_ns, bool are_links_quick)
{
    return (struct budget){are_links_quick,
                           samples_per_s > 0,
                           true,
                           1,
                           .time = {share, share * MAX_CREDIT_NS},
                           {samples_per_s / (double)NS_PER_S, samples_per_s},
                           COLD_TRAP_FACTOR * trap_ns,
                           .unrest = 3 * STEADY_UNREST,
                           .sample_ns = 2 * trap_ns};
}

void budget_set_rates(struct budget *budget, double share, double samples_per_s, double part)
{
    budget->time.rate = share;
    budget->samples.rate = samples_per_s * part / (double)NS_PER_S;
    budget->crowding = 1 / part;
}

void budget_account(struct budget *budget, const struct interval_outcome *outcome)
{
    double rate = outcome->hits / (double)MAX(outcome->armed_ns, 1);
    double samples_ns = COLD_SAMPLE_FACTOR * outcome->program_ns;
    double arming_ns = outcome->was_armed_anew ? timing_of(budget)->arming_ns : 0;

    budget->hit_rate += (rate - budget->hit_rate) * (rate > budget->hit_rate ? RISE : FALL);

    double unrest = fabs(rate - budget->last_rate) / MAX(budget->hit_rate, 1e-12);

    budget->unrest += (unrest - budget->unrest) * (unrest > budget->unrest ? FALL : CALMING);
    budget->last_rate = rate;
    if (outcome->samples > 0)
        budget->sample_ns += (samples_ns / outcome->samples - budget->sample_ns) * FALL;
    spend(&budget->time,
          (outcome->hits * budget->trap_ns + samples_ns + arming_ns) *
              (outcome->was_armed_anew ? thrift_of(budget) : 1),
          outcome->elapsed_ns);
    spend(&budget->samples, budget->is_fresh ? 0 : outcome->samples * thrift_of(budget),
          outcome->elapsed_ns);
    budget->age_ns += (double)outcome->elapsed_ns;
    budget->paced_ns = outcome->was_armed_anew ? budget->paced_ns + (double)outcome->elapsed_ns : 0;
    budget->is_fresh &=
        budget->time.credit > FRESH_CREDIT_SHARE * budget->time.rate * MAX_CREDIT_NS &&
        budget->age_ns < MAX_CREDIT_NS;
}

/* For each nanosecond. */
static double sample_rate_of(const struct budget *budget, double allowed, double hit_rate)
{
    double left = allowed - hit_rate * budget->trap_ns; /* if it stays armed */
    double share = left >= MIN_SHARE_IN_SAMPLES * allowed ? left : USUAL_SHARE_IN_SAMPLES * allowed;

    return MAX(MIN(allowed_rate(&budget->samples) / thrift_of(budget), share / budget->sample_ns),
               LEAST_SHARE_OF_SAMPLES * budget->samples.rate);
}

/* With a part of the budget, arming would take it all, unless intervals are fewer. */
static double stretched(const struct budget *budget, double ns)
{
    return MIN(ns * budget->crowding, MAX(ns, slow_links.max_period_ns));
}

/* Those few must be long enough for its samples, even in debt. */
static double least_duty(const struct budget *budget, double hit_rate)
{
    const struct timing *timing = timing_of(budget);
    double duty = timing->min_interval_ns /
                  stretched(budget, MIN(2 * timing->period_ns, timing->max_period_ns));

    return budget->crowding > 1 ? CLAMP(budget->samples.rate / hit_rate, duty, ALWAYS_ARMED_ABOVE)
                                : duty;
}

struct interval_plan budget_plan(const struct budget *budget, double chance)
{
    const struct timing *timing = timing_of(budget);
    double allowed = allowed_rate(&budget->time), hit_rate = MAX(budget->hit_rate, 1e-12);
    bool thins = budget->samples.rate > 0 && !budget->is_fresh;
    double sample_rate = thins ? sample_rate_of(budget, allowed, hit_rate) : INFINITY;
    /* With thinning, or if more, without. */
    double duty = MAX((allowed - sample_rate * budget->sample_ns) / (hit_rate * budget->trap_ns),
                      allowed / (hit_rate * (budget->trap_ns + budget->sample_ns)));

    duty = duty >= ALWAYS_ARMED_ABOVE ? 1
                                      : MAX(duty / thrift_of(budget), least_duty(budget, hit_rate));

    /* A fraction is rounded at random, so that it does not cost half of the samples. */
    uint32_t thinning = (uint32_t)CLAMP(duty * hit_rate / sample_rate + chance, 1, MAX_THINNING);
    double length_ns = CLAMP(duty * stretched(budget, period_ns(budget)), timing->min_interval_ns,
                             timing->max_interval_ns);
    bool is_quiet = !budget->is_fresh && budget_spending(budget) < budget->time.rate &&
                    2 * budget->time.credit > budget->time.rate * MAX_CREDIT_NS;

    /* Always armed, an interval's end is only a time to look at the cost. */
    if (duty == 1 || budget->is_fresh)
        return (struct interval_plan){
            0,
            is_quiet ? (uint64_t)(QUIET_CHECK_NS * MIN(budget->crowding, MAX_CHECK_STRETCH))
                     : CHECK_NS,
            1, thinning};
    /* What has just used up the credit may be a short burst, so the first gaps are short too. */
    if (budget->are_links_quick) {
        double period = FIRST_GAP_NS * budget->crowding + budget->paced_ns;

        length_ns = CLAMP(duty * period, timing->min_interval_ns, length_ns);
        duty = MAX(duty, length_ns / period);
    }
    /* Gaps vary, so that intervals cannot fall into step with the program, but not by so much that
     * they leave long stretches unseen. */
    return (struct interval_plan){(uint64_t)(length_ns * (1 / duty - 1) * (0.5 + chance)),
                                  (uint64_t)length_ns, 1 / duty, thinning};
}

double budget_spending(const struct budget *budget)
{
    double sample_rate = budget->samples.rate > 0 ? budget->samples.rate : INFINITY;

    return MIN(budget->hit_rate * budget->trap_ns +
                   MIN(budget->hit_rate, sample_rate) * budget->sample_ns,
               budget->time.rate);
}

double budget_hit_ns(const struct budget *budget, uint32_t thinning)
{
    return WARM_TRAP_FACTOR * budget->trap_ns / COLD_TRAP_FACTOR +
           budget->sample_ns / COLD_SAMPLE_FACTOR / thinning;
}
