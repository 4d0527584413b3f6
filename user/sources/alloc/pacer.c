#include "pacer.h"

#include "alloc_records.h"
#include "budget.h"
#include "busy_cores.h"
#include "trap_cost.h"

#include <alloc.skel.h>
#include <allocbpf/units.h>

/* The rest of --overhead is for bursts, for the probes of collections, and for what we cannot
 * measure. */
#define SHARE_FOR_SAMPLING 0.55
#define SAMPLES_PER_S 350 /* for each percent of --overhead */
#define LARGE_SAMPLES_PER_S 100
#define MAX_WEIGHT 10000
#define NEGLIGIBLE_GAP_NS 1e6
/* Waking the recorder costs it more than a sample does. But most names are read at the start. */
#define PROMPT_NS NS_PER_S
#define RETRY_NS (100 * NS_PER_MS)
#define FAILURES_IN_A_ROW_TO_REPORT 5

struct probe_group {
    struct probe_set *probes;
    volatile struct group_interval *interval;
    uint32_t index;
    struct budget budget;
    struct interval_plan plan;
    bool is_armed, was_armed_anew, is_prompt;
    uint64_t accounted_ns; /* when we dealt with the last interval */
    uint64_t opened_ns, next_ns;
    uint64_t ended_ns;      /* when sampling last stopped, or 0 if it has gone on */
    struct group_cost cost; /* as last read */
    unsigned failures;
};

struct pacer {
    int costs_fd;
    double overhead_percent, trap_ns;
    struct probe_group groups[GROUPS_PER_TARGET];
    struct busy_cores cores;
    GThread *thread;
    mode_set modes;
    bool is_resting, is_parked; /* the second: its thread has ended for that */
    atomic_bool has_failed;
    _Atomic double unspent;
    GAsyncQueue
        *stop; /* anything in it ends the thread. Its lock is for `progress` and the rest too */
    struct event_progress progress;
    uint64_t longest_gap_ns;
};

static struct group_cost read_cost(const struct pacer *pacer, const struct probe_group *group)
{
    uint64_t sums[sizeof(struct group_cost) / sizeof(uint64_t)];

    per_cpu_sum(pacer->costs_fd, group->index, sums, G_N_ELEMENTS(sums));
    return (struct group_cost){sums[0], sums[1], sums[2]};
}

/* Large objects are rare and weigh much, so they come first, with up to half of the budget. */
static double share_of(const struct pacer *pacer, enum group_kind kind)
{
    double share = pacer->overhead_percent / 100 * SHARE_FOR_SAMPLING * pacer->cores.count;

    if (kind == GROUP_LARGE)
        return share / 2;
    return MAX(share - budget_spending(&pacer->groups[GROUP_LARGE].budget), share / 2);
}

/* With --lifetime each hit takes a second trap for its object's address, which is wasted on any
 * that is not a sample. */
static double samples_per_s(enum group_kind kind, mode_set modes)
{
    if (modes & MODE_LIFETIME)
        return 0;
    return kind == GROUP_LARGE ? LARGE_SAMPLES_PER_S : SAMPLES_PER_S;
}

static bool open_interval(struct probe_group *group, GError **error)
{
    volatile struct group_interval *interval = group->interval;

    group->was_armed_anew = !group->is_armed;
    if (!group->is_armed) {
        interval->end_ns = 0;
        interval->arming++;
        if (!probe_set_arm(group->probes, interval->arming, error))
            return false;
        group->is_armed = true;
    }
    group->opened_ns = now_ns();

    /* An interval stands for the time since the last one, which is more than planned if we were
     * late. */
    double late_ns = (double)group->opened_ns - (double)(group->ended_ns + group->plan.gap_ns);
    bool is_weighted = group->plan.gap_ns || (group->ended_ns && late_ns > NEGLIGIBLE_GAP_NS);
    double weight = is_weighted ? group->plan.weight + late_ns / (double)group->plan.length_ns : 1;

    group->next_ns = group->opened_ns + group->plan.length_ns;
    interval->weight = (uint32_t)(CLAMP(weight, 1, MAX_WEIGHT) * WEIGHT_ONE);
    interval->number++;
    interval->is_prompt = group->is_prompt || group->budget.age_ns < (double)PROMPT_NS;
    interval->thinning = group->plan.thinning;
    interval->length_ns = (uint32_t)group->plan.length_ns;
    interval->hit_ns = (uint32_t)budget_hit_ns(&group->budget, group->plan.thinning);
    /* The program ends a weighted interval itself, so its length is right even if we wake late. */
    interval->end_ns = is_weighted ? group->next_ns : UINT64_MAX;
    return true;
}

static void disarm(struct probe_group *group)
{
    group->interval->end_ns = 0;
    group->is_armed = false;
    probe_set_disarm(group->probes);
}

static void note_progress(struct pacer *pacer, const struct probe_group *group, uint64_t time_ns)
{
    g_async_queue_lock(pacer->stop);
    pacer->progress.watched_ns += time_ns - group->accounted_ns;
    pacer->longest_gap_ns = MAX(pacer->longest_gap_ns, group->plan.gap_ns);
    if (group->is_armed) {
        pacer->progress.intervals++;
        pacer->progress.armed_ns += MIN(time_ns, group->interval->end_ns) - group->opened_ns;
    }
    g_async_queue_unlock(pacer->stop);
}

static void end_interval(struct pacer *pacer, enum group_kind kind)
{
    struct probe_group *group = &pacer->groups[kind];
    struct group_cost cost = read_cost(pacer, group);
    uint64_t time_ns = now_ns();
    struct interval_outcome outcome = {
        .elapsed_ns = time_ns - group->accounted_ns,
        .armed_ns = time_ns - group->opened_ns,
        .hits = (double)(cost.hits - group->cost.hits),
        .samples = (double)(cost.samples - group->cost.samples),
        .program_ns = (double)(cost.program_ns - group->cost.program_ns),
        .was_armed_anew = group->was_armed_anew,
    };

    group->cost = cost;
    if (pacer->overhead_percent < 100) {
        busy_cores_at(&pacer->cores, time_ns);
        budget_set_rates(&group->budget, share_of(pacer, kind),
                         samples_per_s(kind, pacer->modes) * pacer->overhead_percent,
                         *pacer->cores.share);
        budget_account(&group->budget, &outcome);
        pacer->unspent = MAX(1 - budget_spending(&pacer->groups[GROUP_SMALL].budget) /
                                     share_of(pacer, GROUP_SMALL),
                             0);
    }
    group->plan = budget_plan(&group->budget, g_random_double());
    if (kind == GROUP_SMALL)
        note_progress(pacer, group, time_ns);
    group->accounted_ns = time_ns;
    group->next_ns = time_ns + group->plan.gap_ns;
    group->ended_ns = group->plan.gap_ns || group->interval->end_ns < time_ns
                          ? MIN(time_ns, group->interval->end_ns)
                          : 0;
    if (group->plan.gap_ns)
        disarm(group);
    else
        open_interval(group, NULL);
}

static void step(struct pacer *pacer, enum group_kind kind)
{
    struct probe_group *group = &pacer->groups[kind];

    if (group->is_armed) {
        end_interval(pacer, kind);
    } else if (open_interval(group, NULL)) {
        group->failures = 0;
    } else {
        group->next_ns = now_ns() + RETRY_NS;
        /* A target that has exited fails too, until the recorder has noticed. */
        if (++group->failures >= FAILURES_IN_A_ROW_TO_REPORT)
            pacer->has_failed = true;
    }
}

static bool park(struct pacer *pacer)
{
    g_async_queue_lock(pacer->stop);

    bool is_parked = pacer->is_resting;

    for (int kind = 0; kind < GROUPS_PER_TARGET; kind++)
        is_parked &=
            pacer->groups[kind].is_armed && pacer->groups[kind].interval->end_ns == UINT64_MAX;
    for (int kind = 0; is_parked && kind < GROUPS_PER_TARGET; kind++)
        pacer->groups[kind].interval->is_prompt = true;
    pacer->is_parked = is_parked;
    g_async_queue_unlock(pacer->stop);
    return is_parked;
}

static void *pace(void *context)
{
    struct pacer *pacer = context;

    thread_make_real_time();
    while (!park(pacer)) {
        enum group_kind kind =
            pacer->groups[GROUP_LARGE].next_ns < pacer->groups[GROUP_SMALL].next_ns ? GROUP_LARGE
                                                                                    : GROUP_SMALL;
        uint64_t next_ns = pacer->groups[kind].next_ns;

        if (g_async_queue_timeout_pop(pacer->stop,
                                      (next_ns - at_most(now_ns(), next_ns)) / NS_PER_US))
            return NULL;
        step(pacer, kind);
    }
    return NULL;
}

void pacer_rest(struct pacer *pacer, bool is_resting)
{
    g_async_queue_lock(pacer->stop);

    bool must_start = pacer->is_parked && !is_resting && pacer->thread;

    pacer->is_resting = is_resting;
    pacer->is_parked &= is_resting;
    g_async_queue_unlock(pacer->stop);
    if (!must_start)
        return;
    g_thread_join(pacer->thread);
    pacer->thread = g_thread_new("pacer", pace, pacer);
}

struct pacer *pacer_start(const struct source_state *state, GError **error)
{
    const struct alloc_bpf *program = state->source->program;
    struct uprobes *uprobes = state->context->uprobes;
    const unsigned small = 1U << PROBE_REFILL | 1U << PROBE_DIRECT | 1U << PROBE_PLACED_SMALL;
    const unsigned roles[] = {[GROUP_SMALL] = state->modes & MODE_ALLOC ? small : 0,
                              [GROUP_LARGE] = 1U << PROBE_LARGE | 1U << PROBE_PLACED_LARGE};
    struct probe_set_options probes = source_probes(state, program->progs.on_alloc, 0);
    struct pacer *pacer = g_new0(struct pacer, 1);
    bool is_armed = true;

    *pacer = (struct pacer){bpf_map__fd(program->maps.costs),
                            config_allocation_percent(state->context->config),
                            trap_cost_measure_ns(uprobes, probes),
                            .cores = busy_cores_of(state->target),
                            .modes = state->modes,
                            .stop = g_async_queue_new()};
    for (int kind = GROUPS_PER_TARGET; kind-- > 0;) {
        struct probe_group *group = &pacer->groups[kind];

        probes.roles = roles[kind];
        group->probes = probe_set_new(uprobes, &probes);
        group->index = state->target->index * GROUPS_PER_TARGET + (uint32_t)kind;
        group->interval = &program->bss->intervals[group->index];
        group->budget = budget_new(share_of(pacer, kind),
                                   samples_per_s(kind, state->modes) * pacer->overhead_percent,
                                   pacer->trap_ns, uprobes_are_quick(uprobes));
        group->budget.is_thrifty &= kind == GROUP_SMALL; /* large objects are few to begin with */
        group->plan = budget_plan(&group->budget, 0);
        group->is_prompt = state->modes & MODE_LIFETIME; /* a GC waits for what is left */
        group->cost = read_cost(pacer, group);
        is_armed = is_armed && open_interval(group, error);
        group->accounted_ns = group->opened_ns;
    }
    if (!is_armed) {
        pacer_free(pacer);
        return NULL;
    }
    pacer->thread = g_thread_new("pacer", pace, pacer);
    return pacer;
}

void pacer_stop(struct pacer *pacer)
{
    g_async_queue_push(pacer->stop, pacer);
    if (pacer->thread) {
        g_thread_join(g_steal_pointer(&pacer->thread));
        note_progress(pacer, &pacer->groups[GROUP_SMALL], now_ns());
    }
    for (int kind = 0; kind < GROUPS_PER_TARGET; kind++)
        disarm(&pacer->groups[kind]);
}

void pacer_free(struct pacer *pacer)
{
    if (!pacer)
        return;
    pacer_stop(pacer);
    for (int kind = 0; kind < GROUPS_PER_TARGET; kind++)
        probe_set_free(pacer->groups[kind].probes);
    g_async_queue_unref(pacer->stop);
    g_free(pacer);
}

uint64_t pacer_take_progress(struct pacer *pacer, struct event_progress *progress)
{
    g_async_queue_lock(pacer->stop);

    uint64_t longest_gap_ns = pacer->longest_gap_ns;

    progress->intervals += pacer->progress.intervals;
    progress->armed_ns += pacer->progress.armed_ns;
    progress->watched_ns += pacer->progress.watched_ns;
    pacer->progress = (struct event_progress){0};
    pacer->longest_gap_ns = 0;
    g_async_queue_unlock(pacer->stop);
    return longest_gap_ns;
}

bool pacer_has_failed(struct pacer *pacer)
{
    return pacer->has_failed;
}

const _Atomic double *pacer_unspent(const struct pacer *pacer)
{
    return &pacer->unspent;
}
