#include "native_pacer.h"

#include "busy_cores.h"
#include "native_records.h"

#define SAVED_NS 2e9 /* so long is the budget saved for */
#define PERIOD_NS 0.4e9
#define SLOW_PERIOD_NS 3e9 /* where taking probes out is slow */
#define FREES_OUTLAST_US 300
#define LEAST_CHECK_NS 0.5e6
#define MAX_CHECK_NS 20e6

struct native_pacer {
    struct probe_set *blocks, *frees;
    const volatile __u64 *spent_ns;
    double share; /* 0 for no limit */
    double period_ns;
    struct busy_cores cores;
    GThread *thread;
    GAsyncQueue *stops;

    double credit_ns;
    uint64_t accounted_ns, known_spent_ns, own_ns;

    GMutex lock; /* for the rest */
    GArray *gaps;
    uint64_t opened_ns, gap_ns; /* of the last interval; the first is 0 in a gap */
};

/* Returns what it earns in a nanosecond. */
static double account(struct native_pacer *pacer)
{
    uint64_t time_ns = now_ns(), spent_ns = *pacer->spent_ns;
    uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    double rate = pacer->share * busy_cores_at(&pacer->cores, time_ns);

    pacer->credit_ns += rate * (double)(time_ns - pacer->accounted_ns) -
                        (double)(spent_ns - pacer->known_spent_ns) -
                        pacer->cores.load * (double)(own_ns - pacer->own_ns);
    pacer->credit_ns = CLAMP(pacer->credit_ns, -rate * SAVED_NS, rate * SAVED_NS);
    pacer->accounted_ns = time_ns;
    pacer->known_spent_ns = spent_ns;
    pacer->own_ns = own_ns;
    return rate;
}

/* With the lock. */
static void weigh_interval(const struct native_pacer *pacer)
{
    if (pacer->opened_ns)
        g_array_index(pacer->gaps, double, pacer->gaps->len - 1) =
            (double)pacer->gap_ns / (double)MAX(now_ns() - pacer->opened_ns, 1);
}

/* A block that is freed at once must be seen to be, so those probes come first and go last. */
static bool open_interval(struct native_pacer *pacer, uint64_t closed_ns, GError **error)
{
    uint32_t number = pacer->gaps->len;

    if (!probe_set_arm(pacer->frees, number, error) ||
        !probe_set_arm(pacer->blocks, number, error)) {
        probe_set_disarm(pacer->frees);
        return false;
    }

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&pacer->lock);

    g_array_set_size(pacer->gaps, number + 1);
    pacer->opened_ns = now_ns();
    pacer->gap_ns = closed_ns ? pacer->opened_ns - closed_ns : 0;
    return true;
}

static uint64_t close_interval(struct native_pacer *pacer)
{
    probe_set_disarm(pacer->blocks);
    g_mutex_lock(&pacer->lock);
    weigh_interval(pacer);
    pacer->opened_ns = 0;
    g_mutex_unlock(&pacer->lock);
    g_usleep(FREES_OUTLAST_US);
    probe_set_disarm(pacer->frees);
    return now_ns();
}

/* Returns false if it is to stop. */
static bool rest(const struct native_pacer *pacer, double ns)
{
    return !g_async_queue_timeout_pop(pacer->stops, (guint64)(ns / (double)NS_PER_US));
}

static void *pace(void *context)
{
    struct native_pacer *pacer = context;

    thread_make_real_time();
    while (rest(pacer, CLAMP(pacer->credit_ns / 2, LEAST_CHECK_NS, MAX_CHECK_NS))) {
        double rate = account(pacer);

        if (pacer->credit_ns > 0)
            continue;

        uint64_t closed_ns = close_interval(pacer);

        do {
            /* Gaps vary, so that intervals cannot fall into step with the load. */
            if (!rest(pacer, pacer->period_ns * (0.5 + g_random_double()) -
                                 MIN(pacer->credit_ns, 0) / rate))
                return NULL;
            rate = account(pacer);
        } while (!open_interval(pacer, closed_ns, NULL));
    }
    return NULL;
}

static struct probe_set *new_set(const struct source_state *state, const GArray *probes,
                                 enum native_role role)
{
    struct probe_set_options options = source_probes(state, NULL, 1U << role);

    options.probes = probes;
    return probe_set_new(state->context->uprobes, &options);
}

struct native_pacer *native_pacer_start(const struct source_state *state, const GArray *probes,
                                        const volatile __u64 *spent_ns, GError **error)
{
    double percent = state->context->config->overhead_percent;
    struct native_pacer *pacer = g_new(struct native_pacer, 1);

    *pacer = (struct native_pacer){new_set(state, probes, PROBE_BLOCK),
                                   new_set(state, probes, PROBE_FREE),
                                   spent_ns,
                                   percent < 100 ? percent / 100 : 0,
                                   uprobes_are_quick(state->context->uprobes) ? PERIOD_NS
                                                                              : SLOW_PERIOD_NS,
                                   busy_cores_of(state->target),
                                   .stops = g_async_queue_new(),
                                   .accounted_ns = now_ns(),
                                   .known_spent_ns = *spent_ns,
                                   .gaps = g_array_new(false, true, sizeof(double))};
    pacer->credit_ns = pacer->share * SAVED_NS;
    g_mutex_init(&pacer->lock);
    if (!open_interval(pacer, 0, error)) {
        native_pacer_free(pacer);
        return NULL;
    }
    pacer->thread = pacer->share ? g_thread_new("native pacer", pace, pacer) : NULL;
    return pacer;
}

void native_pacer_stop(struct native_pacer *pacer)
{
    g_async_queue_push(pacer->stops, pacer);
    g_clear_pointer(&pacer->thread, g_thread_join);
    probe_set_disarm(pacer->blocks);
    g_usleep(FREES_OUTLAST_US);
    probe_set_disarm(pacer->frees);
}

void native_pacer_free(struct native_pacer *pacer)
{
    if (!pacer)
        return;
    native_pacer_stop(pacer);
    probe_set_free(pacer->blocks);
    probe_set_free(pacer->frees);
    g_async_queue_unref(pacer->stops);
    g_array_unref(pacer->gaps);
    g_mutex_clear(&pacer->lock);
    g_free(pacer);
}

GArray *native_pacer_gaps(struct native_pacer *pacer, bool *is_in_gap)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&pacer->lock);

    weigh_interval(pacer);
    *is_in_gap = !pacer->opened_ns;
    return g_array_copy(pacer->gaps);
}
