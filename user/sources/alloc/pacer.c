#include "pacer.h"

#include "budget.h"

#include <allocbpf/units.h>

/* The rest of --overhead is for the probes of collections, and for what we cannot measure. */
#define SHARE_FOR_SAMPLING 0.45
/* In the middle of a program, with its caches cold, a trap costs more than in a loop of traps. */
#define COLD_TRAP_FACTOR 1.25
#define CPU_READING_NS (100 * NS_PER_MS)
#define MAX_WEIGHT 10000
#define NEGLIGIBLE_GAP_NS 1e6
#define RETRY_NS (100 * NS_PER_MS)
#define FAILURES_IN_A_ROW_TO_REPORT 5

struct lane {
    struct probe_set *probes;
    volatile struct lane_slot *slot;
    uint32_t index;
    struct budget budget;
    struct slot_plan plan;
    bool is_armed, was_armed_anew;
    uint64_t accounted_ns; /* when we dealt with the last slot */
    uint64_t opened_ns, next_ns;
    uint64_t ended_ns;     /* when sampling last stopped, or 0 if it has gone on */
    struct lane_cost cost; /* as last read */
    double hit_ns;         /* lately, and at the least */
    unsigned failures;
};

struct pacer {
    struct pacer_options options;
    struct lane lanes[LANES_PER_TARGET];
    clockid_t cpu_clock;
    uint64_t cpu_ns, cpu_read_ns;
    double cores; /* that the target keeps busy, and at least 1 */
    GThread *thread;

    GMutex lock; /* for the rest */
    GCond stopped;
    bool is_stopped, has_failed;
    struct event_progress progress;
};

static struct lane_cost read_cost(const struct pacer *pacer, const struct lane *lane)
{
    uint64_t sums[2];

    per_cpu_sum(pacer->options.costs_fd, lane->index, sums, G_N_ELEMENTS(sums));
    return (struct lane_cost){.hits = sums[0], .program_ns = sums[1]};
}

static void read_target_cpu(struct pacer *pacer, uint64_t time_ns)
{
    if (time_ns - pacer->cpu_read_ns < CPU_READING_NS)
        return;

    uint64_t cpu_ns = clock_ns(pacer->cpu_clock);

    if (pacer->cpu_read_ns && cpu_ns >= pacer->cpu_ns)
        pacer->cores =
            MAX((double)(cpu_ns - pacer->cpu_ns) / (double)(time_ns - pacer->cpu_read_ns), 1);
    pacer->cpu_ns = cpu_ns;
    pacer->cpu_read_ns = time_ns;
}

/* Large objects are rare and weigh much, so they come first, with up to half of the budget. */
static double share_of(const struct pacer *pacer, enum lane_kind kind)
{
    double share = pacer->options.overhead_percent / 100 * SHARE_FOR_SAMPLING * pacer->cores;

    if (kind == LANE_LARGE)
        return share / 2;
    return MAX(share - budget_spending(&pacer->lanes[LANE_LARGE].budget), share / 2);
}

static bool open_slot(struct lane *lane, GError **error)
{
    volatile struct lane_slot *slot = lane->slot;

    lane->was_armed_anew = !lane->is_armed;
    if (!lane->is_armed) {
        slot->end_ns = 0;
        slot->arming++;
        if (!probe_set_arm(lane->probes, slot->arming, error))
            return false;
        lane->is_armed = true;
    }
    lane->opened_ns = now_ns();

    /* A slot stands for the time since the last one, which is more than planned if we were late. */
    double late_ns = (double)lane->opened_ns - (double)(lane->ended_ns + lane->plan.gap_ns);
    bool is_weighted = lane->plan.gap_ns || (lane->ended_ns && late_ns > NEGLIGIBLE_GAP_NS);
    double weight = is_weighted ? lane->plan.weight + late_ns / (double)lane->plan.length_ns : 1;

    lane->next_ns = lane->opened_ns + lane->plan.length_ns;
    slot->weight = (uint32_t)(CLAMP(weight, 1, MAX_WEIGHT) * WEIGHT_ONE);
    slot->number++;
    slot->hit_ppm = (uint32_t)(1e6 * lane->hit_ns / (double)lane->plan.length_ns) + 1;
    /* The program ends a weighted slot itself, so its length is right even if we wake late. */
    slot->end_ns = is_weighted ? lane->next_ns : UINT64_MAX;
    return true;
}

static void disarm(struct lane *lane)
{
    lane->slot->end_ns = 0;
    lane->is_armed = false;
    probe_set_disarm(lane->probes);
}

static void note_progress(struct pacer *pacer, const struct lane *lane, uint64_t time_ns)
{
    g_mutex_lock(&pacer->lock);
    pacer->progress.watched_ns += time_ns - lane->accounted_ns;
    if (lane->is_armed) {
        pacer->progress.slots++;
        pacer->progress.armed_ns += MIN(time_ns, lane->slot->end_ns) - lane->opened_ns;
    }
    g_mutex_unlock(&pacer->lock);
}

static void end_slot(struct pacer *pacer, enum lane_kind kind)
{
    struct lane *lane = &pacer->lanes[kind];
    struct lane_cost cost = read_cost(pacer, lane);
    uint64_t time_ns = now_ns();
    double hits = (double)(cost.hits - lane->cost.hits);
    double program_ns = (double)(cost.program_ns - lane->cost.program_ns);
    struct slot_outcome outcome = {
        .elapsed_ns = time_ns - lane->accounted_ns,
        .armed_ns = time_ns - lane->opened_ns,
        .cost_ns = hits * COLD_TRAP_FACTOR * pacer->options.trap_ns + program_ns,
        .was_armed_anew = lane->was_armed_anew,
    };

    if (kind == LANE_SMALL)
        note_progress(pacer, lane, time_ns);
    if (hits > 0)
        lane->hit_ns += (pacer->options.trap_ns + program_ns / hits - lane->hit_ns) / 4;
    lane->cost = cost;
    lane->accounted_ns = time_ns;
    if (pacer->options.overhead_percent < 100) {
        read_target_cpu(pacer, time_ns);
        lane->budget.share = share_of(pacer, kind);
        budget_account(&lane->budget, &outcome);
    }
    lane->plan = budget_plan(&lane->budget, g_random_double());
    lane->next_ns = time_ns + lane->plan.gap_ns;
    lane->ended_ns =
        lane->plan.gap_ns || lane->slot->end_ns < time_ns ? MIN(time_ns, lane->slot->end_ns) : 0;
    if (lane->plan.gap_ns)
        disarm(lane);
    else
        open_slot(lane, NULL);
}

static void step(struct pacer *pacer, enum lane_kind kind)
{
    struct lane *lane = &pacer->lanes[kind];

    if (lane->is_armed) {
        end_slot(pacer, kind);
    } else if (open_slot(lane, NULL)) {
        lane->failures = 0;
    } else {
        lane->next_ns = now_ns() + RETRY_NS;
        /* A target that has exited fails too, until the recorder has noticed. */
        g_mutex_lock(&pacer->lock);
        pacer->has_failed |= ++lane->failures >= FAILURES_IN_A_ROW_TO_REPORT;
        g_mutex_unlock(&pacer->lock);
    }
}

/* Returns false if the pacer was stopped first. */
static bool sleep_until(struct pacer *pacer, uint64_t time_ns)
{
    g_mutex_lock(&pacer->lock);
    while (!pacer->is_stopped &&
           g_cond_wait_until(&pacer->stopped, &pacer->lock, (gint64)(time_ns / NS_PER_US)))
        continue;

    bool is_running = !pacer->is_stopped;

    g_mutex_unlock(&pacer->lock);
    return is_running;
}

static void *pace(void *context)
{
    struct pacer *pacer = context;

    thread_make_real_time();
    for (;;) {
        enum lane_kind kind = pacer->lanes[LANE_LARGE].next_ns < pacer->lanes[LANE_SMALL].next_ns
                                  ? LANE_LARGE
                                  : LANE_SMALL;

        if (!sleep_until(pacer, pacer->lanes[kind].next_ns))
            return NULL;
        step(pacer, kind);
    }
}

struct pacer *pacer_start(const struct pacer_options *options, GError **error)
{
    struct pacer *pacer = g_new0(struct pacer, 1);
    bool is_armed = true;

    g_mutex_init(&pacer->lock);
    g_cond_init(&pacer->stopped);
    pacer->options = *options;
    pacer->cores = 1;
    if (clock_getcpuclockid(options->pid, &pacer->cpu_clock))
        pacer->cpu_clock = CLOCK_MONOTONIC; /* as if it kept one core busy */
    for (int kind = LANES_PER_TARGET; kind-- > 0;) {
        struct lane *lane = &pacer->lanes[kind];

        lane->probes = options->probes[kind];
        lane->index = options->first_lane + (uint32_t)kind;
        lane->slot = &options->slots[lane->index];
        lane->budget = budget_new(share_of(pacer, kind), options->are_links_quick);
        lane->plan = budget_plan(&lane->budget, 0);
        lane->hit_ns = 2 * options->trap_ns;
        lane->cost = read_cost(pacer, lane);
        is_armed = is_armed && open_slot(lane, error);
        lane->accounted_ns = lane->opened_ns;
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
    g_mutex_lock(&pacer->lock);
    pacer->is_stopped = true;
    g_cond_signal(&pacer->stopped);
    g_mutex_unlock(&pacer->lock);
    if (pacer->thread) {
        g_thread_join(g_steal_pointer(&pacer->thread));
        note_progress(pacer, &pacer->lanes[LANE_SMALL], now_ns());
    }
    for (int kind = 0; kind < LANES_PER_TARGET; kind++)
        disarm(&pacer->lanes[kind]);
}

void pacer_free(struct pacer *pacer)
{
    if (!pacer)
        return;
    pacer_stop(pacer);
    for (int kind = 0; kind < LANES_PER_TARGET; kind++)
        probe_set_free(pacer->lanes[kind].probes);
    g_cond_clear(&pacer->stopped);
    g_mutex_clear(&pacer->lock);
    g_free(pacer);
}

void pacer_take_progress(struct pacer *pacer, struct event_progress *progress)
{
    g_mutex_lock(&pacer->lock);
    progress->slots += pacer->progress.slots;
    progress->armed_ns += pacer->progress.armed_ns;
    progress->watched_ns += pacer->progress.watched_ns;
    pacer->progress = (struct event_progress){0};
    g_mutex_unlock(&pacer->lock);
}

bool pacer_has_failed(struct pacer *pacer)
{
    g_mutex_lock(&pacer->lock);

    bool has_failed = pacer->has_failed;

    g_mutex_unlock(&pacer->lock);
    return has_failed;
}
