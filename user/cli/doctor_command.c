/* What works on this machine and on one process. Each check is the one that a recording makes. In
 * the process, only the probes on its GC are armed, for a moment. */
#include "agents.h"
#include "checkup.h"
#include "commands.h"
#include "kernel.h"
#include "perf_map_file.h"
#include "printable.h"
#include "privileges.h"
#include "recorder.h"
#include "uprobes.h"
#include "watchpoint.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

static const struct probed_mode {
    const char *flag;
    struct modes modes;
} probed_modes[] = {
    {"--alloc", {.alloc = true}},       {"--exact", {.alloc = true, .is_exact = true}},
    {"--gc", {.gc_details = true}},     {"--lifetime", {.alloc = true, .lifetimes = true}},
    {"--heap-shot", {.shots = true}},   {"--jit", {.jit = true}},
    {"--exceptions", {.throws = true}}, {"--contention", {.contention = true}},
};

static void add_error(struct checkup *checkup, enum check_status status, const char *name,
                      const GError *error)
{
    checkup_add(checkup, status, name, "%s%s", error->message,
                error->code != ERROR_DENIED ? ""
                : geteuid() != 0            ? ".\nRun it with sudo, or see setcap below."
                                            : ".\nIn a container, run with --privileged.");
}

static void check_kernel(struct checkup *checkup)
{
    struct utsname system;

    uname(&system);
    checkup_add(checkup, CHECK_OK, "kernel", "Linux %s on %s", system.release, system.machine);
    for (const struct kernel_need *need = kernel_needs; need->name; need++) {
        if (need->is_met())
            checkup_add(checkup, CHECK_OK, need->name, "%s", need->fact);
        else
            checkup_add(checkup, CHECK_FAILED, need->name, "%s.\n%s", need->lack, need->cure);
    }
}

static void check_privileges(struct checkup *checkup)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    enum check_status status = CHECK_WARNING;

    for (const struct capability *each = recording_capabilities; each->name; each++) {
        if (privileges_have(each))
            continue;
        g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", each->name);
        status = each->is_essential ? CHECK_FAILED : status;
    }
    if (!missing->len)
        checkup_add(checkup, CHECK_OK, "privileges", geteuid() ? "by capabilities" : "root");
    else
        checkup_add(checkup, status, "privileges", "it lacks %s.\n%s", missing->str,
                    geteuid() ? "Run it with sudo, or see setcap below."
                              : "In a container, run with --privileged.");
}

static struct recorder *load_every_mode(struct modes *modes, bool is_exact, GError **error)
{
    static char *no_patterns[] = {NULL};

    *modes = (struct modes){.alloc = true, .is_exact = is_exact, .ring_bytes = MIN_RING_BYTES};
    if (!is_exact) {
        modes->lifetimes = modes->gc_details = modes->jit = modes->throws = true;
        modes->contention = modes->timeline = modes->shots = true;
        modes->calls = no_patterns;
        modes->usdt.name = "any";
        modes->cpu_hz = 1;
    }
    return recorder_new(&(struct recorder_options){modes}, error);
}

static void check_programs(struct checkup *checkup)
{
    struct modes sampled_modes, exact_modes;
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) sampled = load_every_mode(&sampled_modes, false, &error);
    g_autoptr(Recorder) exact = sampled ? load_every_mode(&exact_modes, true, &error) : NULL;

    if (!exact) {
        add_error(checkup, CHECK_FAILED, "programs", error);
        return;
    }
    checkup_add(checkup, CHECK_OK, "programs", "the kernel accepts those of every mode");
    if (uprobes_are_quick(recorder_uprobes(exact)))
        checkup_add(checkup, CHECK_OK, "sampling", "in 25 slots a second, with uprobe_multi");
    else
        checkup_add(checkup, CHECK_WARNING, "sampling",
                    "in 2 slots a second, since the kernel has no working uprobe_multi.\nRecord "
                    "for longer, or boot Linux 6.10 or later.");
    if (watchpoints_work())
        checkup_add(checkup, CHECK_OK, "watchpoints", "the hardware has them");
    else
        checkup_add(checkup, CHECK_WARNING, "watchpoints",
                    "there are none, so some sampled sites can be [unknown].\nFor --exact on "
                    "Mono, launch the program with -- COMMAND.");
}

static void check_agents(struct checkup *checkup)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *directory = agents_find(&error);

    if (directory)
        checkup_add(checkup, CHECK_OK, "--calls", "its agents are in %s", directory);
    else
        add_error(checkup, CHECK_WARNING, "--calls", error);
}

/* `managed` may be NULL. */
static void check_names(struct checkup *checkup, struct process *process,
                        const struct managed *managed)
{
    g_autofree char *path = perf_map_path(process, managed ? managed->perf_map_directory : NULL);
    const char *objection = NULL;
    g_autoptr(PerfMap) stale = NULL, map = perf_map_open(process, path, &stale, &objection);
    bool is_missing = !map && errno == ENOENT;
    const char *first = managed ? "the runtime's tables" : "its files' symbols";

    if (map)
        checkup_add(checkup, CHECK_OK, "names", "from %s, and then %s", first, path);
    else if (is_missing && managed)
        checkup_add(checkup, CHECK_OK, "names", "from %s; it needs no perf map", first);
    else
        checkup_add(checkup, CHECK_WARNING, "names",
                    "only from %s, since %s cannot be used: %s.\nFor a perf map, start it with %s.",
                    first, path, objection,
                    managed ? managed->perf_map_setting
                            : "DOTNET_PerfMapEnabled=3, mono --jitmap or the like");
    if (process_has_musl(process))
        checkup_add(checkup, CHECK_WARNING, "C library",
                    "musl has no unwind data, so stacks can start with [truncated].\nFor whole "
                    "ones, run the program on glibc.");
}

static void check_probes(struct checkup *checkup, pid_t pid)
{
    for (size_t i = 0; i < G_N_ELEMENTS(probed_modes); i++) {
        const struct probed_mode *mode = &probed_modes[i];
        g_autoptr(GError) error = NULL;
        g_autoptr(Target) target = target_open(pid, &mode->modes, &error);

        if (!target) {
            add_error(checkup, i ? CHECK_WARNING : CHECK_FAILED, mode->flag, error);
            if (!i)
                return; /* the others build on its probe points */
            continue;
        }
        checkup_add(checkup, CHECK_OK, mode->flag, "%u probe points pass their checks",
                    target->runtime->probes->len);
    }
}

static void ignore(void *consumer, const struct event *event)
{
    (void)consumer;
    (void)event;
}

static void check_arming(struct checkup *checkup, pid_t pid)
{
    const struct modes modes = {.gc_details = true, .ring_bytes = MIN_RING_BYTES};
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) recorder =
        recorder_new(&(struct recorder_options){&modes, .sink = {ignore}}, NULL);
    struct target *target = recorder ? target_open(pid, &modes, NULL) : NULL;

    if (!target) /* another check has said why */
        return;
    recorder_start(recorder, pid, NULL);
    if (recorder_add(recorder, target, &error))
        checkup_add(checkup, CHECK_OK, "arming", "probes reach the code that it runs");
    else
        add_error(checkup, CHECK_FAILED, "arming", error);
}

static void check_channel(struct checkup *checkup, const struct runtime *runtime)
{
    g_autoptr(GError) error = NULL;

    if (runtime->ops->check_channel(runtime, &error))
        checkup_add(checkup, CHECK_OK, "events", "its socket is there, for snapshots and windows");
    else
        add_error(checkup, CHECK_WARNING, "events", error);
}

static void check_process(struct checkup *checkup, pid_t pid)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Process) process = process_open(pid, &error);

    if (!process) {
        add_error(checkup, CHECK_FAILED, "process", error);
        return;
    }

    g_autofree char *name = target_name_of(pid), *clean_name = printable(name);
    g_autoptr(Runtime) runtime = runtime_open(process, RUNTIME_FOR_NAMES, &error);

    checkup_add(checkup, CHECK_OK, "process", "%s (PID %d) can be read", clean_name, pid);
    if (runtime)
        checkup_add(checkup, CHECK_OK, "runtime", "%s, in %s", runtime->description,
                    runtime->managed->module->path);
    else
        add_error(checkup, CHECK_FAILED, "runtime", error);
    check_names(checkup, process, runtime ? runtime->managed : NULL);
    if (runtime) {
        check_probes(checkup, pid);
        check_arming(checkup, pid);
    }
    if (runtime && runtime->ops->check_channel)
        check_channel(checkup, runtime);
}

enum exit_code doctor_command(const struct options *options)
{
    g_autoptr(Checkup) checkup = checkup_new();

    privileges_keep_for_recording();
    check_kernel(checkup);

    bool is_kernel_fit = !checkup_has_failed(checkup);

    check_privileges(checkup);
    if (is_kernel_fit)
        check_programs(checkup);
    check_agents(checkup);
    if (options->pid)
        check_process(checkup, options->pid);
    (options->format == &json_format ? checkup_print_json : checkup_print_text)(checkup);
    return fflush(stdout) || checkup_has_failed(checkup) ? EXIT_FAILED : EXIT_DONE;
}
