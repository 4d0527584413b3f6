#include "launch.h"

#include "uprobes.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <loader.skel.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

/* The loader calls this empty function, for debuggers, before and after it changes its list. */
#define LOADER_HOOK "_dl_debug_state"
#define TRACE_OPTIONS                                                                              \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

/* A process that has called exec since the launch. */
struct tracee {
    struct process *process;
    const struct module *loader;
    struct probe_set *loader_probe;
    bool has_runtime;
};

struct launch {
    struct launch_options options;
    struct loader_bpf *program;
    GHashTable *tracees; /* PID -> struct tracee */
    bool is_letting_go;
};

static void tracee_free(void *pointer)
{
    struct tracee *tracee = pointer;

    probe_set_free(tracee->loader_probe);
    process_free(tracee->process);
    g_free(tracee);
}

struct launch *launch_start(const struct launch_options *options, GError **error)
{
    g_autoptr(Launch) launch = g_new0(struct launch, 1);

    launch->options = *options;
    launch->tracees = g_hash_table_new_full(NULL, NULL, NULL, tracee_free);
    launch->program = loader_bpf__open();
    if (!uprobes_load(options->uprobes, launch->program ? launch->program->skeleton : NULL, error))
        return NULL;
    if (ptrace(PTRACE_SEIZE, spawn_pid(options->spawn), NULL, TRACE_OPTIONS)) {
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
    g_hash_table_unref(launch->tracees);
    loader_bpf__destroy(launch->program);
    g_free(launch);
}

static void disarm_loader(void *pid, void *tracee, void *unused)
{
    (void)pid;
    (void)unused;
    g_clear_pointer(&((struct tracee *)tracee)->loader_probe, probe_set_free);
}

void launch_let_go(struct launch *launch)
{
    launch->is_letting_go = true;
    g_hash_table_foreach(launch->tracees, disarm_loader, NULL);
}

static void look_for_runtime(struct launch *launch, struct tracee *tracee)
{
    if (launch->is_letting_go || tracee->has_runtime || !runtime_is_loaded(tracee->process))
        return;
    tracee->has_runtime = true;
    disarm_loader(NULL, tracee, NULL);
    launch->options.on_runtime(launch->options.context, process_pid(tracee->process));
}

/* A static program has no loader, and loads no runtime later. */
static void arm_loader(struct launch *launch, struct tracee *tracee)
{
    struct probe probe = {.site.role = PROBE_LOADER};
    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(probe));

    tracee->loader = probe.module = process_module_exporting(tracee->process, LOADER_HOOK);
    if (!probe.module || !elf_image_offset_of(probe.module->image,
                                              elf_image_export(probe.module->image, LOADER_HOOK),
                                              &probe.file_offset))
        return;
    g_array_append_val(probes, probe);
    tracee->loader_probe =
        probe_set_new(launch->options.uprobes, &(struct probe_set_options){
                                                   .object = launch->program->obj,
                                                   .pid = process_pid(tracee->process),
                                                   .probes = probes,
                                                   .roles = 1U << PROBE_LOADER,
                                               });
    probe_set_arm(tracee->loader_probe, 0, NULL);
}

static void handle_exec(struct launch *launch, pid_t pid)
{
    struct process *process = launch->is_letting_go ? NULL : process_open(pid, NULL);

    g_hash_table_remove(launch->tracees, GINT_TO_POINTER(pid));
    if (!process)
        return;

    struct tracee *tracee = g_new0(struct tracee, 1);

    tracee->process = process;
    g_hash_table_insert(launch->tracees, GINT_TO_POINTER(pid), tracee);
    look_for_runtime(launch, tracee);
    if (!tracee->has_runtime)
        arm_loader(launch, tracee);
}

/* Whether this SIGURG comes from our probe, and not from a socket or from the program. */
static bool is_loader_signal(struct tracee *tracee, pid_t tid)
{
    struct user_regs_struct registers;
    siginfo_t signal;

    return tracee && tracee->loader && !ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) &&
           signal.si_code == SI_KERNEL && !ptrace(PTRACE_GETREGS, tid, NULL, &registers) &&
           process_module_at(tracee->process, registers.rip) == tracee->loader;
}

static struct tracee *tracee_of(const struct launch *launch, pid_t tid)
{
    return g_hash_table_lookup(launch->tracees, GINT_TO_POINTER(proc_process_of(tid)));
}

static void handle_stop(struct launch *launch, pid_t tid, int status)
{
    int event = status >> 8, signal = status & 0xff;
    /* A ptrace event that stands for a real stop, as by Ctrl-Z. */
    bool is_job_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;

    if (event == PTRACE_EVENT_EXEC)
        handle_exec(launch, tid);

    struct tracee *tracee = tracee_of(launch, tid);

    if (event) {
        signal = 0;
    } else if (signal == SIGURG && is_loader_signal(tracee, tid)) {
        signal = 0;
        process_refresh(tracee->process);
        look_for_runtime(launch, tracee);
    }
    if (launch->is_letting_go || (tracee && tracee->has_runtime))
        ptrace(PTRACE_DETACH, tid, NULL, signal);
    else
        ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_CONT, tid, NULL, signal);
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

        /* WNOWAIT leaves a signal with its thread, so that it is delivered even if we die now. */
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
            return;
        if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
            handle_stop(launch, info.si_pid, info.si_status);
        else
            handle_end(launch, &info);
    }
}
