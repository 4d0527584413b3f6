#include "holds.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <hold.skel.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOOK_MS 20
#define LEAST_WORK_NS NS_PER_MS

struct holds {
    volatile struct hold_state *state;
    struct ring_buffer *wakeup_ring;
    int ready_fd, stop_fd;
    GThread *listener;

    pid_t recorder_tid;
    clockid_t recorder_clock;
    int usual_policy;
    struct sched_param usual_priority;
    atomic_bool is_boosted;
    uint64_t batch_ns;
};

static void boost(struct holds *holds)
{
    sched_setscheduler(holds->recorder_tid, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param){.sched_priority = 1});
    holds->is_boosted = true;
}

static int ignore(void *context G_GNUC_UNUSED, void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
    return 0;
}

/* One piece of work can outlast a hold's patience, so time on a core counts as progress too. */
static void *listen_for_wakeups(void *context)
{
    struct holds *holds = context;
    struct pollfd fds[] = {{holds->stop_fd, POLLIN},
                           {ring_buffer__epoll_fd(holds->wakeup_ring), POLLIN}};
    uint64_t worked_ns = 0;

    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
    while (poll(fds, G_N_ELEMENTS(fds), holds->is_boosted ? LOOK_MS : -1) <= 0 || !fds[0].revents) {
        uint64_t before_ns = worked_ns;

        worked_ns = clock_ns(holds->recorder_clock);
        if (worked_ns - before_ns >= LEAST_WORK_NS)
            holds->state->progress_ns = now_ns();
        if (ring_buffer__consume(holds->wakeup_ring) <= 0)
            continue;
        boost(holds);
        eventfd_write(holds->ready_fd, 1);
    }
    return NULL;
}

/* The kernel's address of this thread, or 0. */
static uint64_t own_task(void)
{
    struct hold_bpf *program = hold_bpf__open_and_load();
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    uint64_t task = 0;

    if (program && !bpf_prog_test_run_opts(bpf_program__fd(program->progs.note_recorder), &run))
        task = program->bss->recorder_task;
    hold_bpf__destroy(program);
    return task;
}

struct holds *holds_new(const struct uprobes *uprobes, uint64_t patience_ns, GError **error)
{
    struct holds *holds = g_new0(struct holds, 1);
    void *state = mmap(NULL, sizeof(*holds->state), PROT_READ | PROT_WRITE, MAP_SHARED,
                       uprobes_map_fd(uprobes, MAP_HOLD_STATE), 0);

    holds->state = state == MAP_FAILED ? NULL : state;
    holds->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    holds->stop_fd = eventfd(0, EFD_CLOEXEC);
    holds->wakeup_ring = ring_buffer__new(uprobes_map_fd(uprobes, MAP_WAKEUP), ignore, NULL, NULL);
    if (!holds->state || !holds->wakeup_ring || holds->ready_fd < 0 || holds->stop_fd < 0) {
        fail(error, ERROR_FAILED,
             "a BPF map cannot be opened: %s.\nRaise the limits on memory and open files.",
             g_strerror(errno));
        holds_free(holds);
        return NULL;
    }
    *holds->state = (struct hold_state){own_task(), patience_ns, .caught_up_ns = now_ns()};
    holds->recorder_tid = gettid();
    pthread_getcpuclockid(pthread_self(), &holds->recorder_clock);
    holds->usual_policy = sched_getscheduler(0);
    sched_getparam(0, &holds->usual_priority);
    holds->listener = g_thread_new("holds", listen_for_wakeups, holds);
    return holds;
}

static void unboost(struct holds *holds)
{
    if (atomic_exchange(&holds->is_boosted, false))
        sched_setscheduler(0, holds->usual_policy, &holds->usual_priority);
}

void holds_free(struct holds *holds)
{
    if (!holds)
        return;
    if (holds->listener) {
        eventfd_write(holds->stop_fd, 1);
        g_thread_join(holds->listener);
    }
    unboost(holds);
    if (holds->state) {
        holds->state->timed_out_ns = UINT64_MAX; /* nobody need wait */
        munmap((void *)holds->state, sizeof(*holds->state));
    }
    ring_buffer__free(holds->wakeup_ring);
    close_if_open(holds->ready_fd);
    close_if_open(holds->stop_fd);
    g_free(holds);
}

int holds_ready_fd(const struct holds *holds)
{
    return holds->ready_fd;
}

void holds_begin_batch(struct holds *holds)
{
    eventfd_t unused;

    eventfd_read(holds->ready_fd, &unused);
    __atomic_store_n(&holds->state->has_woken, false, __ATOMIC_SEQ_CST);
    holds->state->progress_ns = holds->batch_ns = now_ns();
}

void holds_end_batch(struct holds *holds, bool is_drained)
{
    if (!is_drained)
        return;
    holds->state->caught_up_ns = holds->batch_ns;
    if (holds->state->has_woken || !holds->is_boosted)
        return;
    unboost(holds);
    if (holds->state->has_woken) /* in between */
        boost(holds);
}
