#include "launch.h"

#include "find_process.h"
#include "target.h"
#include "uprobes.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <glib-unix.h>
#include <launch.skel.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define TRACE_OPTIONS                                                                              \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

/* The C library's ways to another program. system and popen go through posix_spawn. */
static const char *const fork_hooks[] = {"fork",         "vfork",  "posix_spawn",
                                         "posix_spawnp", "execve", NULL};

enum tracee_state {
    TRACEE_NATIVE,   /* held at each change of its libraries */
    TRACEE_STARTING, /* has a runtime, and is held at each new thread */
    TRACEE_HANDLED,  /* its runtime is dealt with, and its C library may be yet to load */
    TRACEE_LET_GO,
};

struct stop {
    pid_t tid;
    int status;
    bool is_loader; /* by our probe's signal */
};

/* A target that is being opened. Its process has at most one. */
struct opening {
    struct launch *launch;
    struct tracee *_Atomic tracee; /* NULL once nobody wants it */
    pid_t pid;
    struct target *target;
    GError *error;
};

/* A process that has called exec since the launch. */
struct tracee {
    enum tracee_state state;
    bool is_late;
    struct process *process;
    const struct module *hooked; /* the loader, and later the C library */
    struct probe_set *hooks;
    GHashTable *stopped; /* the threads that have stopped at least once, until it is let go */
    struct opening *opening;
    GArray *held; /* struct stop, meanwhile. The first has led to the opening */
};

struct launch {
    struct launch_options options;
    struct launch_bpf *program;
    struct ring_buffer *forks;
    guint fork_source;
    GThreadPool *opener;
    GHashTable *tracees; /* PID -> struct tracee */
    GHashTable *strays;  /* the PIDs of processes that were caught late, until their first stop */
    bool is_letting_go;
    bool had_missed_fork; /* by then */
};

static void tracee_free(void *pointer)
{
    struct tracee *tracee = pointer;

    if (tracee->opening)
        tracee->opening->tracee = NULL;
    g_array_unref(tracee->held);
    probe_set_free(tracee->hooks);
    process_free(tracee->process);
    g_hash_table_unref(tracee->stopped);
    g_free(tracee);
}

static bool seize(pid_t tid)
{
    return !ptrace(PTRACE_SEIZE, tid, NULL, TRACE_OPTIONS);
}

/* A thread waits for us only so long. If it has given up, its child is there already. */
static void catch_strays(struct launch *launch, pid_t tid)
{
    g_autofree char *file = g_strdup_printf("task/%d/children", tid);
    g_autofree char *children = proc_read(tid, file, NULL);

    for (char *next = children; next && g_ascii_isdigit(*g_strchug(next));) {
        pid_t pid = (pid_t)g_ascii_strtoll(next, &next, 10);

        if (g_hash_table_contains(launch->tracees, GINT_TO_POINTER(pid)) || !seize(pid))
            continue;
        g_hash_table_add(launch->strays, GINT_TO_POINTER(pid));
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    }
}

static int on_fork(void *context, void *record, G_GNUC_UNUSED size_t size)
{
    struct launch *launch = context;
    pid_t tid = (pid_t)((const struct record_header *)record)->tid;

    if (launch->is_letting_go ||
        !g_hash_table_contains(launch->tracees, GINT_TO_POINTER(proc_process_of(tid))))
        return 0;
    seize(tid);
    catch_strays(launch, tid);
    return 0;
}

static gboolean on_forks(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *launch)
{
    ring_buffer__consume(((struct launch *)launch)->forks);
    return G_SOURCE_CONTINUE;
}

static gboolean on_opened(void *pointer);

static void open_target(void *pointer, void *context)
{
    const struct launch_options *options = context;
    struct opening *opening = pointer;

    if (opening->tracee)
        opening->target =
            target_open(opening->pid, options->sources, options->config, &opening->error);
    g_idle_add_full(G_PRIORITY_DEFAULT, on_opened, opening, NULL);
}

static bool load_program(struct launch *launch, GError **error)
{
    launch->program = launch_bpf__open();
    if (!uprobes_load(launch->options.uprobes, launch->program ? launch->program->skeleton : NULL,
                      0, error))
        return false;

    int fd = bpf_map__fd(launch->program->maps.forks);

    launch->forks = ring_buffer__new(fd, on_fork, launch, NULL);
    if (!launch->forks)
        return fail(error, ERROR_FAILED, "cannot map a ring buffer: %s.\nFree some memory.",
                    g_strerror(errno));
    launch->fork_source = g_unix_fd_add_full(G_PRIORITY_HIGH, fd, G_IO_IN, on_forks, launch, NULL);
    launch->opener = g_thread_pool_new(open_target, &launch->options, 1, true, error);
    return launch->opener != NULL;
}

struct launch *launch_start(const struct launch_options *options, GError **error)
{
    g_autoptr(Launch) launch = g_new0(struct launch, 1);

    launch->options = *options;
    launch->tracees = g_hash_table_new_full(NULL, NULL, NULL, tracee_free);
    launch->strays = g_hash_table_new(NULL, NULL);
    launch->is_letting_go = !modes_have(options->config->modes, TRAIT_PROBES);
    if (!launch->is_letting_go && !load_program(launch, error))
        return NULL;
    if (!launch->is_letting_go && !seize(spawn_pid(options->spawn))) {
        fail(error, ERROR_FAILED,
             "the command cannot be held at its start, as ptrace failed: %s.\n"
             "Start it yourself, and attach with -p PID.",
             g_strerror(errno));
        return NULL;
    }
    spawn_release(options->spawn);
    return g_steal_pointer(&launch);
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    g_clear_handle_id(&launch->fork_source, g_source_remove);
    ring_buffer__free(launch->forks);
    g_hash_table_unref(launch->strays);
    g_hash_table_unref(launch->tracees);
    if (launch->opener)
        g_thread_pool_free(launch->opener, false, true);
    launch_bpf__destroy(launch->program);
    g_free(launch);
}

bool launch_has_missed_fork(const struct launch *launch)
{
    return launch->is_letting_go ? launch->had_missed_fork : launch->program->bss->has_missed_fork;
}

/* A static program has none of `functions`, and loads no runtime later. */
static void hook(struct launch *launch, struct tracee *tracee, const char *const *functions,
                 enum probe_role role)
{
    g_autoptr(GArray) probes = probes_on_exports(tracee->process, functions, role);

    tracee->hooked = probes->len ? g_array_index(probes, struct probe, 0).module : NULL;
    tracee->hooks = probe_set_new(launch->options.uprobes, &(struct probe_set_options){
                                                               .object = launch->program->obj,
                                                               .pid = process_pid(tracee->process),
                                                               .probes = probes,
                                                               .process = tracee->process,
                                                               .roles = 1U << role,
                                                           });
    probe_set_arm(tracee->hooks, role, NULL);
}

/* Makes those that are traced stop, and so be detached. */
static void interrupt_threads(pid_t pid)
{
    g_autoptr(GArray) tids = proc_threads(pid);

    for (guint i = 0; i < tids->len; i++)
        ptrace(PTRACE_INTERRUPT, g_array_index(tids, pid_t, i), NULL, NULL);
}

static void let_go_if_ready(struct launch *launch, struct tracee *tracee)
{
    if (tracee->state != TRACEE_HANDLED ||
        (!process_module_exporting(tracee->process, fork_hooks[0]) &&
         process_module_exporting(tracee->process, loader_hooks[0])))
        return;
    tracee->state = TRACEE_LET_GO;
    g_clear_pointer(&tracee->hooks, probe_set_free);
    hook(launch, tracee, fork_hooks, PROBE_FORK);
    interrupt_threads(process_pid(tracee->process));
}

static bool has_probes(const struct launch_options *options, struct process *process)
{
    return sources_check_process(options->sources, options->config, process, NULL) &&
           (!modes_have(options->config->modes, TRAIT_RUNTIME) || runtime_is_loaded(process));
}

static void look_for_probes(struct launch *launch, struct tracee *tracee)
{
    const char *name = launch->options.name;

    process_refresh(tracee->process);
    if (tracee->state == TRACEE_HANDLED || !has_probes(&launch->options, tracee->process))
        return;
    if (name && !process_has_name(tracee->process, name)) {
        tracee->state = TRACEE_HANDLED;
        return;
    }
    tracee->opening = g_new0(struct opening, 1);
    *tracee->opening = (struct opening){launch, tracee, process_pid(tracee->process)};
    g_thread_pool_push(launch->opener, tracee->opening, NULL);
}

static void handle_program(struct launch *launch, pid_t pid, bool is_late)
{
    struct process *process = launch->is_letting_go ? NULL : process_open(pid, NULL);

    g_hash_table_remove(launch->tracees, GINT_TO_POINTER(pid));
    if (!process)
        return;

    struct tracee *tracee = g_new0(struct tracee, 1);

    *tracee =
        (struct tracee){TRACEE_NATIVE, is_late, process, .stopped = g_hash_table_new(NULL, NULL),
                        .held = g_array_new(false, false, sizeof(struct stop))};
    g_hash_table_insert(launch->tracees, GINT_TO_POINTER(pid), tracee);
    hook(launch, tracee, loader_hooks, PROBE_LOADER);
    look_for_probes(launch, tracee);
}

/* Whether this SIGURG comes from our probe, and not from a socket or from the program. */
static bool is_loader_signal(struct tracee *tracee, pid_t tid)
{
    struct user_regs_struct registers;
    siginfo_t signal;

    return tracee && tracee->hooked && !ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) &&
           signal.si_code == SI_KERNEL && !ptrace(PTRACE_GETREGS, tid, NULL, &registers) &&
           process_module_at(tracee->process, REGISTER(&registers, REG_PC)) == tracee->hooked;
}

static struct tracee *tracee_of(const struct launch *launch, pid_t tid)
{
    return g_hash_table_lookup(launch->tracees, GINT_TO_POINTER(proc_process_of(tid)));
}

/* A new thread begins in a stop. A starting runtime's threads must be past that when the next one
 * is held, since arming may need an answer from one of them. */
static void start_new_thread(const struct tracee *tracee, pid_t parent)
{
    unsigned long tid = 0;
    siginfo_t first = {0};

    if (!ptrace(PTRACE_GETEVENTMSG, parent, NULL, &tid) &&
        !g_hash_table_contains(tracee->stopped, GSIZE_TO_POINTER(tid)) &&
        !waitid(P_PID, (id_t)tid, &first, WEXITED | WNOWAIT | __WALL) &&
        first.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP))
        ptrace(PTRACE_CONT, (pid_t)tid, NULL, 0);
}

static void resume(struct launch *launch, struct tracee *tracee, struct stop stop)
{
    int event = stop.status >> 8, signal = stop.status & 0xff;
    /* A ptrace event that stands for a real stop, as by Ctrl-Z. */
    bool is_job_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;

    if (tracee && !launch->is_letting_go) {
        tracee->is_late = false;
        let_go_if_ready(launch, tracee);
        if (tracee->state == TRACEE_STARTING && event == PTRACE_EVENT_CLONE)
            start_new_thread(tracee, stop.tid);
    }
    if (event || stop.is_loader)
        signal = 0;
    if (launch->is_letting_go || (tracee && tracee->state == TRACEE_LET_GO))
        ptrace(PTRACE_DETACH, stop.tid, NULL, signal);
    else
        ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_CONT, stop.tid, NULL, signal);
}

static void follow_runtime(struct launch *launch, struct tracee *tracee, struct stop stop)
{
    bool is_clone = stop.status >> 8 == PTRACE_EVENT_CLONE;

    if (!launch->is_letting_go && !tracee->opening && tracee->state != TRACEE_LET_GO &&
        (tracee->state == TRACEE_STARTING ? is_clone : stop.is_loader))
        look_for_probes(launch, tracee);
    if (tracee->opening) {
        /* So that it is not reported again. */
        waitid(P_PID, (id_t)stop.tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
        g_array_append_val(tracee->held, stop);
    } else {
        resume(launch, tracee, stop);
    }
}

static void release_held(struct launch *launch, struct tracee *tracee)
{
    g_autoptr(GArray) held = tracee->held;

    if (tracee->opening)
        tracee->opening->tracee = NULL;
    tracee->opening = NULL;
    tracee->held = g_array_new(false, false, sizeof(struct stop));
    for (guint i = 0; i < held->len; i++)
        (i ? follow_runtime : resume)(launch, tracee, g_array_index(held, struct stop, i));
}

static gboolean on_opened(void *pointer)
{
    g_autofree struct opening *opening = pointer;
    g_autoptr(Target) target = opening->target;
    g_autoptr(GError) error = opening->error;
    struct tracee *tracee = opening->tracee;

    if (!tracee)
        return G_SOURCE_REMOVE;

    const struct launch_options *options = &opening->launch->options;

    if (target)
        target->is_late = tracee->is_late;
    tracee->state = error && error->code == ERROR_STARTING ? TRACEE_STARTING : TRACEE_HANDLED;
    if (tracee->state == TRACEE_HANDLED)
        options->on_target(options->context, opening->pid, g_steal_pointer(&target), error);
    release_held(opening->launch, tracee);
    return G_SOURCE_REMOVE;
}

static void let_go(G_GNUC_UNUSED void *pid, void *pointer, void *launch)
{
    struct tracee *tracee = pointer;

    g_clear_pointer(&tracee->hooks, probe_set_free);
    release_held(launch, tracee);
}

void launch_let_go(struct launch *launch)
{
    launch->had_missed_fork = launch_has_missed_fork(launch);
    launch->is_letting_go = true;
    g_hash_table_foreach(launch->tracees, let_go, launch);
}

static void handle_stop(struct launch *launch, pid_t tid, int status)
{
    int event = status >> 8;
    bool is_stray = g_hash_table_remove(launch->strays, GINT_TO_POINTER(tid));

    if (event == PTRACE_EVENT_EXEC || is_stray)
        handle_program(launch, tid, event != PTRACE_EVENT_EXEC);

    struct tracee *tracee = tracee_of(launch, tid);
    struct stop stop = {tid, status, status == SIGURG && is_loader_signal(tracee, tid)};

    if (tracee && tracee->state != TRACEE_LET_GO)
        g_hash_table_add(tracee->stopped, GINT_TO_POINTER(tid));
    /* A signal of the program's own is never held, since it would be lost if we died. */
    if (tracee && (event || stop.is_loader || is_stray))
        follow_runtime(launch, tracee, stop);
    else
        resume(launch, tracee && tracee->opening ? NULL : tracee, stop);
}

static void handle_end(struct launch *launch, const siginfo_t *end)
{
    siginfo_t reaped;

    waitid(P_PID, (id_t)end->si_pid, &reaped, WEXITED | WNOHANG | __WALL);
    g_hash_table_remove(launch->tracees, GINT_TO_POINTER(end->si_pid));
    if (end->si_pid == spawn_pid(launch->options.spawn))
        launch->options.on_exit(launch->options.context,
                                end->si_status + (end->si_code == CLD_EXITED ? 0 : 128));
}

void launch_serve(struct launch *launch)
{
    for (;;) {
        siginfo_t info = {0};

        if (launch->forks) /* those threads spin, while the ones below are stopped */
            ring_buffer__consume(launch->forks);
        /* WNOWAIT leaves a signal with its thread, so that it is delivered even if we die now. */
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
            return;
        if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
            handle_stop(launch, info.si_pid, info.si_status);
        else
            handle_end(launch, &info);
    }
}
