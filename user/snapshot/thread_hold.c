#include "thread_hold.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define MAX_THREADS 100000
#define MAX_TID (1U << 22)
#define PATIENCE_S 1
#define CHANNEL 0 /* the tracer's two descriptors */
#define TASKS 1

/* What the tracer has done, which it says in one byte each. */
enum stage {
    STAGE_ENDED,
    STAGE_INTERRUPTED,
    STAGE_STOPPED,
    STAGE_RELEASED,
};

struct held_thread {
    pid_t tid;
    int signal; /* that it was about to get */
    bool is_stopped;
    struct thread_registers registers;
};

/* Shared with the tracer, which may take no lock and so no memory: it is a fork of many threads. */
struct tracer {
    int error; /* an errno */
    int timer;
    uint64_t pause_ns;
    uint32_t count;
    uint8_t is_known[MAX_TID / 8];
    struct held_thread threads[MAX_THREADS];
};

struct thread_hold {
    pid_t pid;
    int channel, tracer_fd, error;
    struct tracer *tracer;
    enum stage stage;
};

static void set_timer(const struct tracer *tracer)
{
    syscall(SYS_timer_settime, tracer->timer, 0, &(struct itimerspec){.it_value = {PATIENCE_S}},
            NULL);
}

static void tell(enum stage stage)
{
    send(CHANNEL, &(uint8_t){stage}, 1, MSG_NOSIGNAL);
}

/* Such a thread cannot be traced, and has no memory to link to. */
static bool has_ended(const char *name)
{
    int task = openat(TASKS, name, O_PATH | O_DIRECTORY);
    bool is_gone = task < 0 || (readlinkat(task, "exe", &(char){0}, 1) < 0 && errno != EACCES);

    close_if_open(task);
    return is_gone;
}

static void interrupt(struct tracer *tracer, const char *name)
{
    uint32_t tid = 0;

    for (const char *digit = name; g_ascii_isdigit(*digit); digit++)
        tid = 10 * tid + (uint32_t)(*digit - '0');
    if (!tid || tid >= MAX_TID || tracer->is_known[tid / 8] >> tid % 8 & 1)
        return;
    tracer->is_known[tid / 8] |= 1U << tid % 8;
    if (tracer->count == MAX_THREADS) {
        tracer->error = E2BIG;
    } else if (!syscall(SYS_ptrace, PTRACE_SEIZE, tid, 0, 0)) {
        tracer->threads[tracer->count++].tid = (pid_t)tid;
        syscall(SYS_ptrace, PTRACE_INTERRUPT, tid, 0, 0);
    } else if (errno != ESRCH && !has_ended(name)) {
        tracer->error = EPERM;
    }
}

static void interrupt_new_threads(struct tracer *tracer)
{
    _Alignas(struct dirent64) char entries[8192];

    lseek(TASKS, 0, SEEK_SET);
    for (ssize_t size;
         !tracer->error && (size = getdents64(TASKS, entries, sizeof(entries))) > 0;) {
        for (const char *at = entries; at < entries + size && !tracer->error;
             at += ((const struct dirent64 *)at)->d_reclen)
            interrupt(tracer, at + offsetof(struct dirent64, d_name));
    }
}

/* WNOWAIT leaves a signal with its thread, so that it is delivered even if the tracer dies. */
static void await_stop(struct held_thread *thread)
{
    siginfo_t info = {0};
    struct iovec registers = {&thread->registers, sizeof(thread->registers)};

    syscall(SYS_waitid, P_PID, thread->tid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL, NULL);
    thread->signal = info.si_code == CLD_TRAPPED && !(info.si_status >> 8) ? info.si_status : 0;
    thread->is_stopped =
        !syscall(SYS_ptrace, PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &registers);
}

static _Noreturn void trace(struct tracer *tracer, int channel, int tasks)
{
    char pings[256];
    uint64_t start_ns = now_ns();

    /* Our other descriptors would keep the probes armed. */
    if (dup2(channel, CHANNEL) < 0 || dup2(tasks, TASKS) < 0 ||
        syscall(SYS_close_range, TASKS + 1, ~0U, 0) ||
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL},
                &tracer->timer))
        tracer->error = errno;
    set_timer(tracer);
    interrupt_new_threads(tracer);
    tell(STAGE_INTERRUPTED);
    for (uint32_t stopped = 0; stopped < tracer->count && !tracer->error;) {
        await_stop(&tracer->threads[stopped++]);
        set_timer(tracer);
        if (stopped == tracer->count)
            interrupt_new_threads(tracer);
    }
    if (!tracer->error) {
        tell(STAGE_STOPPED);
        while (recv(CHANNEL, pings, sizeof(pings), 0) > 0)
            set_timer(tracer);
        for (uint32_t i = 0; i < tracer->count; i++)
            syscall(SYS_ptrace, PTRACE_DETACH, tracer->threads[i].tid, 0,
                    tracer->threads[i].signal);
        tracer->pause_ns = now_ns() - start_ns;
        tell(STAGE_RELEASED);
    }
    _exit(0);
}

static bool hear(struct thread_hold *hold, enum stage expected)
{
    uint8_t stage = STAGE_ENDED;

    if (hold->stage != STAGE_ENDED || expected == STAGE_INTERRUPTED)
        TEMP_FAILURE_RETRY(recv(hold->channel, &stage, 1, 0));
    hold->stage = stage;
    return stage == expected;
}

struct thread_hold *thread_hold_begin(pid_t pid)
{
    struct thread_hold *hold = g_new(struct thread_hold, 1);
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    int ends[2] = {-1, -1}, tasks = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    long child = -1;

    *hold = (struct thread_hold){pid, .tracer_fd = -1,
                                 .tracer = mmap(NULL, sizeof(struct tracer), PROT_READ | PROT_WRITE,
                                                MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    /* Its end sends no SIGCHLD, and a descriptor stands for it whoever reaps it. */
    if (tasks >= 0 && hold->tracer != MAP_FAILED &&
        !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        child = syscall(SYS_clone, CLONE_PIDFD, NULL, &hold->tracer_fd, NULL, NULL);
    if (!child)
        trace(hold->tracer, ends[1], tasks);
    hold->error = child < 0 ? errno : 0;
    hold->channel = ends[0];
    close_if_open(ends[1]);
    close_if_open(tasks);
    hear(hold, STAGE_INTERRUPTED);
    return hold;
}

static bool explain_denial(pid_t pid, GError **error)
{
    pid_t tracer = (pid_t)proc_status_number(pid, "TracerPid");
    g_autofree char *name = tracer ? proc_executable_name(tracer) : NULL;

    if (name)
        return fail(error, ERROR_DENIED,
                    "%s (PID %d) is tracing it, so allocbpf cannot hold it.\nDetach that first.",
                    name, tracer);
    return fail(error, ERROR_DENIED,
                "ptrace is not permitted, so allocbpf cannot hold it.\nSee that "
                "kernel.yama.ptrace_scope is below 3, and that no seccomp profile forbids it.");
}

bool thread_hold_await(struct thread_hold *hold, GArray *threads, GError **error)
{
    if (hold->error)
        return fail(error, ERROR_FAILED, "it cannot be held: %s.", g_strerror(hold->error));
    if (hear(hold, STAGE_STOPPED)) {
        for (uint32_t i = 0; i < hold->tracer->count; i++) {
            if (hold->tracer->threads[i].is_stopped)
                g_array_append_val(threads, hold->tracer->threads[i].registers);
        }
        return true;
    }
    if (hold->tracer->error == EPERM)
        return explain_denial(hold->pid, error);
    if (hold->tracer->error)
        return fail(error, ERROR_FAILED, "it cannot be held: %s.", g_strerror(hold->tracer->error));
    return fail(error, ERROR_FAILED,
                "one of its threads did not stop within a second.\nIt may be waiting for a disk, "
                "or be frozen. Try again.");
}

bool thread_hold_extend(const struct thread_hold *hold)
{
    return send(hold->channel, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 || errno == EAGAIN;
}

uint64_t thread_hold_release(struct thread_hold *hold)
{
    shutdown(hold->channel, SHUT_WR);
    return hear(hold, STAGE_RELEASED) ? hold->tracer->pause_ns : 0;
}

void thread_hold_free(struct thread_hold *hold)
{
    if (!hold)
        return;
    if (hold->tracer_fd >= 0) {
        syscall(SYS_pidfd_send_signal, hold->tracer_fd, SIGKILL, NULL, 0);
        TEMP_FAILURE_RETRY(
            waitid(P_PIDFD, (id_t)hold->tracer_fd, &(siginfo_t){0}, WEXITED | __WALL));
        close(hold->tracer_fd);
    }
    close_if_open(hold->channel);
    if (hold->tracer != MAP_FAILED)
        munmap(hold->tracer, sizeof(struct tracer));
    g_free(hold);
}
