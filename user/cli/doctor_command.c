/* What works on this machine and on one process. Each check is the one that a recording makes. In
 * the process, only the probes on its GC are armed, for a moment. */
#include "calls/agents.h"
#include "checks.h"
#include "commands.h"
#include "kernel.h"
#include "perf_map_file.h"
#include "printable.h"
#include "privileges.h"
#include "recorder.h"
#include "sources.h"
#include "uprobes.h"
#include "watchpoint.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

static void add_error(struct checks *checks, enum check_status status, const char *name,
                      const GError *error)
{
    checks_add(checks, status, name, "%s%s", error->message,
               error->code != ERROR_DENIED ? ""
               : geteuid() != 0            ? ".\nRun it with sudo, or see setcap below."
                                           : ".\nIn a container, run with --privileged.");
}

static void check_kernel(struct checks *checks)
{
    struct utsname system;

    uname(&system);
    checks_add(checks, CHECK_OK, "kernel", "Linux %s on %s", system.release, system.machine);
    for (const struct kernel_need *need = kernel_needs; need->name; need++) {
        if (need->is_met())
            checks_add(checks, CHECK_OK, need->name, "%s", need->fact);
        else
            checks_add(checks, CHECK_FAILED, need->name, "%s.\n%s", need->lack, need->cure);
    }
}

static void check_privileges(struct checks *checks)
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
        checks_add(checks, CHECK_OK, "privileges", geteuid() ? "by capabilities" : "root");
    else
        checks_add(checks, status, "privileges", "it lacks %s.\n%s", missing->str,
                   geteuid() ? "Run it with sudo, or see setcap below."
                             : "In a container, run with --privileged.");
}

static struct recorder *load_every_mode(struct record_config *config, bool is_exact, GError **error)
{
    static char *no_patterns[] = {NULL};

    *config = (struct record_config){
        .modes = is_exact ? MODE_ALLOC | MODE_EXACT : ALL_MODES & ~(MODE_EXACT | MODE_WINDOW),
        .calls = no_patterns,
        .ring_bytes = MIN_RING_BYTES,
    };
    return recorder_new(&(struct recorder_options){config, all_sources}, error);
}

static void check_programs(struct checks *checks)
{
    struct record_config sampled_modes, exact_modes;
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) sampled = load_every_mode(&sampled_modes, false, &error);
    g_autoptr(Recorder) exact = sampled ? load_every_mode(&exact_modes, true, &error) : NULL;

    if (!exact) {
        add_error(checks, CHECK_FAILED, "programs", error);
        return;
    }
    checks_add(checks, CHECK_OK, "programs", "the kernel accepts those of every mode");
    if (uprobes_are_quick(recorder_uprobes(exact)))
        checks_add(checks, CHECK_OK, "sampling", "in 25 intervals a second, with uprobe_multi");
    else
        checks_add(checks, CHECK_WARNING, "sampling",
                   "in 2 intervals a second, since the kernel has no working uprobe_multi.\nRecord "
                   "for longer, or boot Linux 6.10 or later.");
    if (watchpoints_work())
        checks_add(checks, CHECK_OK, "watchpoints", "the hardware has them");
    else
        checks_add(checks, CHECK_WARNING, "watchpoints",
                   "there are none, so some sampled sites can be [unknown], and --requests cannot "
                   "count.\nFor --exact on Mono, launch the program with -- COMMAND.");
}

static void check_agents(struct checks *checks)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *directory = agents_find(&error);

    if (directory)
        checks_add(checks, CHECK_OK, "--calls", "its agents are in %s", directory);
    else
        add_error(checks, CHECK_WARNING, "--calls", error);
}

/* `managed` may be NULL. */
static void check_names(struct checks *checks, struct process *process,
                        const struct managed *managed)
{
    g_autofree char *path = perf_map_path(process, managed ? managed->perf_map_directory : NULL);
    const char *objection = NULL;
    g_autoptr(PerfMap) stale = NULL, map = perf_map_open(process, path, &stale, &objection);
    bool is_missing = !map && errno == ENOENT;
    const char *first = managed ? "the runtime's tables" : "its files' symbols";

    if (map)
        checks_add(checks, CHECK_OK, "names", "from %s, and then %s", first, path);
    else if (is_missing && managed)
        checks_add(checks, CHECK_OK, "names", "from %s; it needs no perf map", first);
    else
        checks_add(checks, CHECK_WARNING, "names",
                   "only from %s, since %s cannot be used: %s.\nFor a perf map, start it with %s.",
                   first, path, objection,
                   managed ? managed->perf_map_setting
                           : "DOTNET_PerfMapEnabled=3, mono --jitmap or the like");
    if (process_has_musl(process))
        checks_add(checks, CHECK_WARNING, "C library",
                   "musl has no unwind data, so stacks can start with [truncated].\nFor whole "
                   "ones, run the program on glibc.");
}

static void check_probes(struct checks *checks, pid_t pid)
{
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        const struct mode_row *mode = mode_row(i);
        const struct record_config config = {1U << i | mode->implies};

        if (!(mode->traits & TRAIT_RUNTIME) || mode->traits & TRAIT_VALUE)
            continue;

        g_autofree char *flag = g_strconcat("--", mode->option, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(Target) target = target_open(pid, all_sources, &config, &error);

        if (!target) {
            add_error(checks, config.modes == MODE_ALLOC ? CHECK_FAILED : CHECK_WARNING, flag,
                      error);
            if (config.modes == MODE_ALLOC)
                return; /* the others build on its probe points */
            continue;
        }
        checks_add(checks, CHECK_OK, flag, "%u probe points pass their checks",
                   target->runtime->probes->len);
    }
}

static void ignore(G_GNUC_UNUSED void *consumer, G_GNUC_UNUSED const struct event *event)
{
}

static void check_arming(struct checks *checks, pid_t pid)
{
    const struct record_config config = {.modes = MODE_GC, .ring_bytes = MIN_RING_BYTES};
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) recorder =
        recorder_new(&(struct recorder_options){&config, all_sources, .sink = {ignore}}, NULL);
    struct target *target = recorder ? target_open(pid, all_sources, &config, NULL) : NULL;

    if (!target) /* another check has said why */
        return;
    recorder_start(recorder, pid, NULL);
    if (recorder_add(recorder, target, &error))
        checks_add(checks, CHECK_OK, "arming", "probes reach the code that it runs");
    else
        add_error(checks, CHECK_FAILED, "arming", error);
}

static void check_channel(struct checks *checks, const struct runtime *runtime)
{
    g_autoptr(GError) error = NULL;

    if (runtime->ops->check_channel(runtime, &error))
        checks_add(checks, CHECK_OK, "events", "its socket is there, for windows");
    else
        add_error(checks, CHECK_WARNING, "events", error);
}

static void check_process(struct checks *checks, pid_t pid)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Process) process = process_open(pid, &error);

    if (!process) {
        add_error(checks, CHECK_FAILED, "process", error);
        return;
    }

    g_autofree char *name = target_name_of(pid), *clean_name = printable(name);
    g_autoptr(Runtime) runtime = runtime_open(process, 0, NULL, &error);

    checks_add(checks, CHECK_OK, "process", "%s (PID %d) can be read", clean_name, pid);
    if (runtime)
        checks_add(checks, CHECK_OK, "runtime", "%s, in %s", runtime->description,
                   runtime->managed->module->path);
    else
        add_error(checks, CHECK_FAILED, "runtime", error);
    check_names(checks, process, runtime ? runtime->managed : NULL);
    if (runtime) {
        check_probes(checks, pid);
        check_arming(checks, pid);
    }
    if (runtime && runtime->ops->check_channel)
        check_channel(checks, runtime);
}

enum exit_code doctor_command(const struct options *options)
{
    json_auto_t *rows = json_array();
    struct checks checks = {rows};

    privileges_keep_for_recording();
    check_kernel(&checks);

    bool is_kernel_fit = !checks.has_failed;

    check_privileges(&checks);
    if (is_kernel_fit)
        check_programs(&checks);
    check_agents(&checks);
    if (options->pid)
        check_process(&checks, options->pid);
    (options->format == &json_format ? checks_print_json : checks_print_text)(&checks);
    return fflush(stdout) || checks.has_failed ? EXIT_FAILED : EXIT_DONE;
}
