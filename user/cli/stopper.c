#include "stopper.h"

#include "commands.h"
#include "process/proc.h"
#include "signals.h"

#include <allocbpf/units.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define LOOK_MS 100
#define STUCK_WRITE_NS (2 * NS_PER_S)
#define STUCK_NS (20 * NS_PER_S) /* in any other system call */
#define ECHO_NS (2 * NS_PER_S)   /* sudo, timeout and shells may pass on one signal twice */
#define REPEAT_PATIENCE_NS NS_PER_S

enum {
    FD_QUIT,
    FD_SIGNAL,
    FD_TIMER,
    FD_COUNT,
};

struct stopper {
    struct pollfd fds[FD_COUNT];
    int ready_fd;
    GThread *thread;
    atomic_bool is_stopping;
    atomic_uint untaken_signals;

    /* The thread's own. */
    clockid_t main_clock;
    uint64_t worked_ns, moved_ns; /* the main thread's CPU time, and when that last grew */
    uint64_t first_signal_ns;
    uint64_t repeat_ns; /* when a later one came, or 0 */
};

/* Nothing here may wait, not even for standard error. */
G_NORETURN static void end_by_force(const char *message)
{
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0)
        (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(EXIT_FAILED);
}

/* It may take as long as it likes to wait for our own threads, or for a launched command. */
static bool is_main_stuck(struct stopper *stopper)
{
    uint64_t worked_ns = clock_ns(stopper->main_clock);

    if (worked_ns != stopper->worked_ns)
        stopper->moved_ns = now_ns();
    stopper->worked_ns = worked_ns;
    if (now_ns() - stopper->moved_ns < STUCK_WRITE_NS)
        return false;

    g_autofree char *call = proc_read(getpid(), "syscall", NULL);
    int64_t number = call && g_ascii_isdigit(*call) ? g_ascii_strtoll(call, NULL, 10) : SYS_futex;

    return number == SYS_write || (now_ns() - stopper->moved_ns > STUCK_NS && number != SYS_futex &&
                                   number != SYS_poll && number != SYS_restart_syscall);
}

static void take_signal(struct stopper *stopper)
{
    struct signalfd_siginfo signal;

    if (read(stopper->fds[FD_SIGNAL].fd, &signal, sizeof(signal)) != sizeof(signal))
        return;
    if (!stopper->first_signal_ns)
        stopper->first_signal_ns = now_ns();
    else if (now_ns() - stopper->first_signal_ns > ECHO_NS && !stopper->repeat_ns)
        stopper->repeat_ns = now_ns();
    stopper->untaken_signals++;
}

static void *watch(void *context)
{
    struct stopper *stopper = context;
    struct pollfd *fds = stopper->fds;

    while (poll(fds, FD_COUNT, stopper->is_stopping ? LOOK_MS : -1) <= 0 || !fds[FD_QUIT].revents) {
        uint64_t expirations;

        if (fds[FD_SIGNAL].revents)
            take_signal(stopper);
        if (fds[FD_SIGNAL].revents ||
            read(fds[FD_TIMER].fd, &expirations, sizeof(expirations)) > 0) {
            stopper->is_stopping = true;
            eventfd_write(stopper->ready_fd, 1);
        }
        if (stopper->repeat_ns && stopper->untaken_signals &&
            now_ns() - stopper->repeat_ns > REPEAT_PATIENCE_NS)
            end_by_force("allocbpf: ended by another signal before it had finished.\n"
                         "Run allocbpf report on the log for what it holds.\n");
        if (stopper->is_stopping && is_main_stuck(stopper))
            end_by_force("allocbpf: gave up, since a reader of its output, a disk or the target "
                         "does not answer.\nRun allocbpf report on the log for what it holds.\n");
    }
    return NULL;
}

struct stopper *stopper_new(void)
{
    struct stopper *stopper = g_new0(struct stopper, 1);

    stopper->fds[FD_QUIT] = (struct pollfd){eventfd(0, EFD_CLOEXEC), POLLIN};
    stopper->fds[FD_SIGNAL] = (struct pollfd){signals_open_stops(), POLLIN};
    stopper->fds[FD_TIMER] =
        (struct pollfd){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), POLLIN};
    stopper->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_getcpuclockid(pthread_self(), &stopper->main_clock);
    stopper->thread = g_thread_new("stopper", watch, stopper);
    return stopper;
}

void stopper_free(struct stopper *stopper)
{
    if (!stopper)
        return;
    eventfd_write(stopper->fds[FD_QUIT].fd, 1);
    g_thread_join(stopper->thread);
    for (int i = 0; i < FD_COUNT; i++)
        close(stopper->fds[i].fd);
    close(stopper->ready_fd);
    g_free(stopper);
}

void stopper_set_duration(struct stopper *stopper, uint64_t duration_ns)
{
    struct timespec due = {(time_t)(duration_ns / NS_PER_S), (long)(duration_ns % NS_PER_S)};

    timerfd_settime(stopper->fds[FD_TIMER].fd, 0, &(struct itimerspec){.it_value = due}, NULL);
}

const atomic_bool *stopper_flag(const struct stopper *stopper)
{
    return &stopper->is_stopping;
}

int stopper_fd(const struct stopper *stopper)
{
    return stopper->ready_fd;
}

unsigned stopper_take(struct stopper *stopper)
{
    eventfd_t unused;

    eventfd_read(stopper->ready_fd, &unused);
    return atomic_exchange(&stopper->untaken_signals, 0);
}
