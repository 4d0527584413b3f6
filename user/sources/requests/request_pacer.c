#include "request_pacer.h"

#include "alloc/alloc_source.h"
#include "busy_cores.h"
#include "watchpoint.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <requests.skel.h>

#define MAX_CREDIT_NS 2e9 /* so long is the budget saved for */
#define CREDIT_HORIZON_NS 1e9
#define KEPT_CREDIT 0.25    /* it stays armed while it has more */
#define LEAST_SPENDING 0.25 /* of its budget, even while in debt */
#define ALWAYS_ARMED_ABOVE 0.85
#define PERIOD_NS 200e6
#define LEAST_LENGTH_NS 2e6
#define MAX_GAP_NS 0.4e9
#define BUSY_CHECK_NS (20 * NS_PER_MS)
#define WARMING_NS (10 * NS_PER_S)
#define WARMING_CHECK_NS (5 * NS_PER_MS)
#define QUIET_CHECK_NS (50 * NS_PER_MS)
/* After an interval, the end stays armed until its requests are this old. Most have ended by then.
 */
#define TRAPPED_AGE_NS (3 * NS_PER_MS)
#define GAP_PER_OPENING 50 /* for a shorter gap, closing the traps costs more than it saves */

struct request_pacer {
    struct request_target *shared;
    struct breakpoint *traps[TRAP_COUNT];
    struct trap_places *places;
    uint64_t follow_ns, moved_ns, trapped_ns, traps_then;
    struct end_checks *checks;
    GThread *thread;
    GAsyncQueue *wakeups, *intervals, *ends;
    atomic_bool is_stopping;
    atomic_int error;    /* the errno of the last opening that failed */
    uint64_t opening_ns; /* what the last one took */
    bool are_traps_open;

    struct busy_cores cores;
    double overhead;               /* a share of the target's time; 0 for no limit */
    const _Atomic double *unspent; /* of allocation sampling's part, or NULL for all */
    double trap_ns;
    double credit_ns, spent_ns; /* the latter ever, by the target's own threads */
    uint64_t accounted_ns, own_ns;

    struct request_interval interval; /* that is open, or is next */
    uint64_t opened_ns, closed_ns;
    double spent_before_ns;
    double armed_cost; /* for each nanosecond */
    uint64_t next_ns, check_ns;
    bool sees_ends;
};

static double share_now(const struct request_pacer *pacer)
{
    return pacer->overhead *
           (SHARE_FOR_REQUEST_TRAPS + SHARE_LENT_TO_TRAPS * (pacer->unspent ? *pacer->unspent : 1));
}

/* Returns what it earns in a nanosecond. */
static double account(struct request_pacer *pacer, uint64_t time_ns)
{
    double rate = share_now(pacer) * busy_cores_at(&pacer->cores, time_ns),
           limit = rate * MAX_CREDIT_NS;
    double spent_ns =
        (double)pacer->shared->traps * pacer->trap_ns + (double)pacer->shared->program_ns;
    uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    pacer->credit_ns += rate * (double)(time_ns - pacer->accounted_ns) -
                        (spent_ns - pacer->spent_ns) -
                        pacer->cores.load * (double)(own_ns - pacer->own_ns);
    pacer->credit_ns = CLAMP(pacer->credit_ns, -limit, limit);
    pacer->spent_ns = spent_ns;
    pacer->own_ns = own_ns;
    pacer->accounted_ns = time_ns;
    return rate;
}

static void open_interval(struct request_pacer *pacer)
{
    pacer->shared->interval = ++pacer->interval.number;
    pacer->opened_ns = now_ns();
    pacer->interval.gap_before_ns =
        pacer->interval.gap_after_ns ? pacer->opened_ns - pacer->closed_ns : 0;
    pacer->next_ns = pacer->opened_ns + pacer->interval.length_ns;
    pacer->spent_before_ns = pacer->spent_ns;
}

static void close_interval(struct request_pacer *pacer, uint64_t gap_ns)
{
    if (gap_ns)
        pacer->shared->interval = 0;
    pacer->closed_ns = now_ns();
    pacer->interval.length_ns = pacer->closed_ns - pacer->opened_ns;
    pacer->interval.gap_after_ns = gap_ns;
    g_async_queue_push(pacer->intervals, g_memdup2(&pacer->interval, sizeof(pacer->interval)));
}

static void close_traps(struct request_pacer *pacer)
{
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        breakpoint_close(pacer->traps[trap]);
    pacer->are_traps_open = false;
}

static bool open_traps(struct request_pacer *pacer)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (pacer->are_traps_open)
        return true;
    if (!breakpoint_open(pacer->traps[TRAP_BEGIN]) || !breakpoint_open(pacer->traps[TRAP_END])) {
        pacer->error = errno;
        close_traps(pacer);
        return false;
    }
    pacer->opening_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    pacer->are_traps_open = true;
    return true;
}

/* Ends that were missed meanwhile are looked for first, while their time is still well known. */
static void arm(struct request_pacer *pacer)
{
    breakpoint_set(pacer->traps[TRAP_END], true);
    if (!pacer->sees_ends)
        end_checks_run(pacer->checks, CHECK_ALL);
    pacer->sees_ends = true;
    breakpoint_set(pacer->traps[TRAP_BEGIN], true);
    open_interval(pacer);
}

static void end_interval(struct request_pacer *pacer, uint64_t time_ns)
{
    double rate = account(pacer, time_ns), spent_ns = pacer->spent_ns - pacer->spent_before_ns;
    double cost = spent_ns / (double)MAX(time_ns - pacer->opened_ns, 1);

    /* An interval may fall into a GC's pause, or between two bursts. */
    pacer->armed_cost = cost > pacer->armed_cost ? (cost + pacer->armed_cost) / 2
                                                 : (cost + 3 * pacer->armed_cost) / 4;

    double duty = MAX(rate + pacer->credit_ns / CREDIT_HORIZON_NS, LEAST_SPENDING * rate) /
                  MAX(pacer->armed_cost, 1e-9);
    bool is_rich = !rate || pacer->credit_ns > (1 - KEPT_CREDIT) * rate * MAX_CREDIT_NS;

    if (!rate || duty >= ALWAYS_ARMED_ABOVE ||
        (!pacer->interval.gap_before_ns && pacer->credit_ns > KEPT_CREDIT * rate * MAX_CREDIT_NS)) {
        close_interval(pacer, 0);
        pacer->interval.length_ns = is_rich && cost <= rate ? QUIET_CHECK_NS : BUSY_CHECK_NS;
        open_interval(pacer);
        return;
    }

    double length_ns = MAX(duty * PERIOD_NS, LEAST_LENGTH_NS);
    /* Gaps vary, so that intervals cannot fall into step with the load. */
    uint64_t gap_ns =
        (uint64_t)(MIN(length_ns * (1 / duty - 1), MAX_GAP_NS) * (0.5 + g_random_double()));

    close_interval(pacer, gap_ns);
    breakpoint_set(pacer->traps[TRAP_BEGIN], false);
    pacer->interval.length_ns = (uint64_t)length_ns;
    pacer->next_ns = pacer->closed_ns + gap_ns;
    pacer->check_ns = pacer->closed_ns + LEAST_REST_NS;
}

static void check_ends(struct request_pacer *pacer, uint64_t time_ns)
{
    struct end_check_outcome outcome =
        end_checks_run(pacer->checks, pacer->sees_ends ? CHECK_SELDOM : CHECK_OFTEN);

    pacer->check_ns = outcome.next_ns;
    if (!pacer->sees_ends)
        return;
    if (pacer->shared->interval) {
        pacer->check_ns = MIN(outcome.next_ns, time_ns + QUIET_CHECK_NS);
    } else if (outcome.youngest_ns && (time_ns < outcome.youngest_ns + TRAPPED_AGE_NS ||
                                       !end_checks_run(pacer->checks, CHECK_ALL).is_whole)) {
        pacer->check_ns = time_ns + NS_PER_MS;
    } else {
        breakpoint_set(pacer->traps[TRAP_END], false);
        if (pacer->interval.gap_after_ns > GAP_PER_OPENING * pacer->opening_ns)
            close_traps(pacer);
        pacer->sees_ends = false;
        pacer->check_ns = time_ns + LEAST_REST_NS;
    }
}

/* Code is compiled anew soon after it has become busy, and then once more. */
static void follow_code(struct request_pacer *pacer, uint64_t time_ns)
{
    uint64_t addresses[TRAP_COUNT], traps = pacer->shared->traps;

    trap_places_now(pacer->places, addresses);
    for (int trap = 0; trap < TRAP_COUNT; trap++) {
        if (breakpoint_move(pacer->traps[trap], addresses[trap]))
            pacer->moved_ns = time_ns;
    }
    if (traps != pacer->traps_then)
        pacer->trapped_ns = time_ns;
    pacer->traps_then = traps;
    pacer->follow_ns =
        time_ns + (time_ns - pacer->moved_ns < WARMING_NS && time_ns - pacer->trapped_ns < NS_PER_S
                       ? WARMING_CHECK_NS
                       : QUIET_CHECK_NS);
}

static void *pace(void *context)
{
    struct request_pacer *pacer = context;

    thread_make_real_time();
    while (!pacer->is_stopping) {
        uint64_t time_ns = now_ns(), next_ns = MIN(pacer->next_ns, pacer->check_ns);

        if (pacer->shared->interval)
            next_ns = MIN(next_ns, pacer->follow_ns);
        if (time_ns < next_ns) {
            g_async_queue_timeout_pop(pacer->wakeups, (next_ns - time_ns) / NS_PER_US + 1);
        } else if (time_ns >= pacer->follow_ns) {
            follow_code(pacer, time_ns);
        } else if (time_ns < pacer->next_ns) {
            check_ends(pacer, time_ns);
        } else if (pacer->shared->interval) {
            end_interval(pacer, time_ns);
        } else if (!open_traps(pacer)) {
            pacer->next_ns = time_ns + (uint64_t)MAX_GAP_NS;
        } else {
            account(pacer, time_ns);
            arm(pacer);
            pacer->check_ns = MIN(pacer->check_ns, time_ns + QUIET_CHECK_NS);
        }
    }
    return NULL;
}

struct request_pacer *request_pacer_start(const struct source_state *state,
                                          struct trap_places *places)
{
    struct requests_bpf *program = state->source->program;
    const struct bpf_program *programs[] = {
        [TRAP_BEGIN] = program->progs.on_begin, [TRAP_END] = program->progs.on_end};
    double percent = state->context->config->overhead_percent;
    struct request_pacer *pacer = g_new0(struct request_pacer, 1);
    uint64_t addresses[TRAP_COUNT];

    pacer->shared = &program->bss->targets[state->target->index];
    pacer->places = places;
    trap_places_now(places, addresses);
    pacer->wakeups = g_async_queue_new();
    pacer->intervals = g_async_queue_new_full(g_free);
    pacer->ends = g_async_queue_new_full(g_free);
    pacer->checks = end_checks_new(state, &program->bss->in_flight, pacer->ends);
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        pacer->traps[trap] =
            breakpoint_new(state->target->pid, addresses[trap], bpf_program__fd(programs[trap]));
    if (!open_traps(pacer)) {
        int cause = pacer->error;

        request_pacer_free(pacer);
        errno = cause;
        return NULL;
    }
    pacer->cores = busy_cores_of(state->target);
    pacer->overhead = percent < 100 ? percent / 100 : 0;
    pacer->unspent = alloc_unspent(state);
    pacer->trap_ns = breakpoint_cost_ns();
    pacer->credit_ns = share_now(pacer) * MAX_CREDIT_NS;
    pacer->accounted_ns = pacer->moved_ns = now_ns();
    pacer->interval.length_ns = BUSY_CHECK_NS;
    arm(pacer);
    pacer->thread = g_thread_new("request pacer", pace, pacer);
    return pacer;
}

void request_pacer_stop(struct request_pacer *pacer)
{
    if (!pacer->thread)
        return;
    pacer->is_stopping = true;
    g_async_queue_push(pacer->wakeups, pacer);
    g_thread_join(g_steal_pointer(&pacer->thread));
    if (pacer->shared->interval)
        close_interval(pacer, 0);
    pacer->shared->interval = 0;
    breakpoint_set(pacer->traps[TRAP_BEGIN], false);
    end_checks_finish(pacer->checks);
    breakpoint_set(pacer->traps[TRAP_END], false);
}

void request_pacer_free(struct request_pacer *pacer)
{
    if (!pacer)
        return;
    request_pacer_stop(pacer);
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        breakpoint_free(pacer->traps[trap]);
    end_checks_free(pacer->checks);
    g_async_queue_unref(pacer->wakeups);
    g_async_queue_unref(pacer->intervals);
    g_async_queue_unref(pacer->ends);
    g_free(pacer);
}

struct request_interval *request_pacer_take_interval(struct request_pacer *pacer)
{
    return g_async_queue_try_pop(pacer->intervals);
}

struct found_end *request_pacer_take_end(struct request_pacer *pacer)
{
    return g_async_queue_try_pop(pacer->ends);
}

int request_pacer_error(const struct request_pacer *pacer)
{
    return pacer->error;
}
