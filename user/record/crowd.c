#include "crowd.h"

#define QUIET_NS (3 * NS_PER_S)
#define IDLE_CORES 0.005
#define VISIT_NS (15 * NS_PER_S) /* on average */
#define LEAST_READING_NS (300 * NS_PER_MS)
#define RESTING_SHARE 0.05

/* Returns whether all of them can. */
static bool tell_sources(const struct target *target, bool is_resting)
{
    for (guint i = 0; i < target->states->len; i++) {
        struct source_state *state = target->states->pdata[i];
        const struct source_ops *ops = state->source->ops;
        bool can_rest = ops->rest ? ops->rest(state, is_resting) : !ops->tick;

        if (is_resting && !can_rest)
            return false;
    }
    return true;
}

void crowd_admit(struct target *target, double share)
{
    target->share = share;
    target->repose = (struct repose){.active_ns = now_ns()};
    if (clock_getcpuclockid(target->pid, &target->repose.clock))
        target->repose.clock = CLOCK_MONOTONIC;
}

void crowd_wake(struct target *target, double share, uint64_t time_ns)
{
    target->repose.active_ns = time_ns;
    if (!target->repose.is_resting)
        return;
    target->repose.is_resting = false;
    target->share = share;
    target_advance(target);
    tell_sources(target, false);
}

static void read_clock(struct target *target, uint64_t time_ns)
{
    struct repose *repose = &target->repose;

    if (time_ns - repose->read_ns < LEAST_READING_NS)
        return;

    uint64_t cpu_ns = MAX(clock_ns(repose->clock), repose->cpu_ns);

    if (repose->read_ns)
        repose->busy_cores =
            (double)(cpu_ns - repose->cpu_ns) / (double)(time_ns - repose->read_ns);
    repose->cpu_ns = cpu_ns;
    repose->read_ns = time_ns;
}

static void review(struct target *target, uint64_t round_ns, uint64_t time_ns)
{
    struct repose *repose = &target->repose;

    read_clock(target, time_ns);
    if (repose->busy_cores > IDLE_CORES)
        crowd_wake(target, target->share, time_ns);
    if (time_ns < repose->active_ns + QUIET_NS || crowd_passes_over(target, round_ns))
        return;
    if (!repose->is_resting && !tell_sources(target, true)) {
        tell_sources(target, false);
        repose->active_ns = time_ns;
        return;
    }
    if (!repose->is_resting)
        symbolizer_trim(target->symbolizer);
    repose->is_resting = true;
    /* At random, so that those which started together are not visited together. */
    repose->visit_ns = time_ns + (uint64_t)((double)VISIT_NS * (0.5 + g_random_double()));
}

double crowd_review(const struct registry *registry, uint64_t round_ns)
{
    uint64_t time_ns = now_ns();
    double claimed_cores = 0;

    for (unsigned i = 0; i < MAX_TARGETS; i++) {
        struct target *target = registry_at(registry, i);

        if (target)
            review(target, round_ns, time_ns);
        if (target && !target->repose.is_resting)
            claimed_cores += MAX(target->repose.busy_cores, 1); /* as in busy_cores.h */
    }

    double cores = g_get_num_processors(), share = cores / MAX(claimed_cores, cores);

    for (unsigned i = 0; i < MAX_TARGETS; i++) {
        struct target *target = registry_at(registry, i);

        if (target)
            target->share = target->repose.is_resting ? MIN(share, RESTING_SHARE) : share;
    }
    return share;
}
