/* A recording from start to end: every check, then the log, then the probes, then the report. */
#include "calls/agents.h"
#include "commands.h"
#include "find_process.h"
#include "launch.h"
#include "live_view.h"
#include "log_rotator.h"
#include "messages.h"
#include "outputs.h"
#include "privileges.h"
#include "recorder.h"
#include "signals.h"
#include "sources.h"
#include "status_area.h"
#include "stopper.h"

#include <allocbpf/error.h>
#include <allocbpf/hooks.h>
#include <allocbpf/units.h>
#include <glib-unix.h>
#include <sys/signalfd.h>

#define CUT_RETRY_MS 10
#define LEAST_READER_WAIT_NS NS_PER_S

typedef struct session Session;

struct session {
    const struct options *options;
    GMainLoop *loop;
    sigset_t original_mask;
    int signal_fd;
    struct stopper *stopper;
    guint signal_source, stop_source, cut_source;
    uint64_t start_ns; /* when it was announced */

    struct recorder *recorder;
    char *agents; /* their folder, with --calls */
    struct spawn *spawn;
    struct launch *launch;

    struct results *results;
    struct outputs *outputs;
    struct log_rotator *log_rotator;
    struct live_view *view; /* or NULL */

    bool has_started, has_stopped, has_failed;
    bool has_command_ended;
    int command_exit;
};

static void session_clear(struct session *session)
{
    g_clear_handle_id(&session->stop_source, g_source_remove);
    g_clear_handle_id(&session->cut_source, g_source_remove);
    g_clear_handle_id(&session->signal_source, g_source_remove);
    launch_free(session->launch);
    spawn_free(session->spawn);
    recorder_free(session->recorder);
    g_free(session->agents);
    log_rotator_close(session->log_rotator);
    if (session->signal_fd >= 0)
        close(session->signal_fd);
    live_view_free(session->view);
    outputs_free(session->outputs);
    results_free(session->results);
    stopper_free(session->stopper);
    g_main_loop_unref(session->loop);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* The closing report is made from the very events that go into the log. */
static void consume(void *consumer, const struct event *event)
{
    struct session *session = consumer;

    event_emit(log_rotator_sink(session->log_rotator), event);
    event_emit(results_sink(session->results), event);
    if (event->kind == EVENT_PROGRESS)
        profile_shed(session->results->profile);
    else if (event->kind == EVENT_PROCESS && session->has_started)
        log_rotator_begin(session->log_rotator);
}

static void stop_recording(void *context)
{
    struct session *session = context;
    bool must_wait = session->launch && !session->has_command_ended;

    g_clear_handle_id(&session->cut_source, g_source_remove);
    g_clear_pointer(&session->view, live_view_free);
    if (session->launch)
        launch_let_go(session->launch);
    recorder_stop(session->recorder);
    if (must_wait && !session->has_stopped)
        say("stopped; waiting for the command to end");
    else
        g_main_loop_quit(session->loop);
    session->has_stopped = true;
}

/* The time is up or a signal has come. Only a signal also ends the wait for a command. */
static gboolean on_stop(int fd, GIOCondition condition, void *context)
{
    struct session *session = context;
    unsigned signals = stopper_take(session->stopper);

    (void)fd;
    (void)condition;
    if (session->launch)
        launch_serve(session->launch); /* Ctrl-C may have ended the command too */
    if (signals || !session->has_stopped)
        stop_recording(session);
    return G_SOURCE_CONTINUE;
}

static gboolean on_cut(void *context);

/* Counted from the start, so that the segments do not drift. */
static void plan_cut(struct session *session)
{
    const struct options *options = session->options;
    uint64_t elapsed_ns = now_ns() - session->start_ns;
    uint64_t due_ns = (elapsed_ns / options->every_ns + 1) * options->every_ns;

    session->cut_source = 0;
    if (options->duration_ns && due_ns >= options->duration_ns)
        return;
    recorder_plan_flush(session->recorder, session->start_ns + due_ns);
    session->cut_source =
        g_timeout_add((guint)((due_ns - elapsed_ns) / NS_PER_MS) + 1, on_cut, session);
}

static gboolean on_cut(void *context)
{
    struct session *session = context;

    if (recorder_is_busy(session->recorder)) {
        session->cut_source = g_timeout_add(CUT_RETRY_MS, on_cut, session);
        return G_SOURCE_REMOVE;
    }
    recorder_flush(session->recorder);
    log_rotator_cut(session->log_rotator);
    plan_cut(session);
    return G_SOURCE_REMOVE;
}

static gboolean on_signal(int fd, GIOCondition condition, void *context)
{
    struct session *session = context;
    struct signalfd_siginfo signal;

    (void)condition;
    if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
        return G_SOURCE_CONTINUE;
    if (session->launch)
        launch_serve(session->launch);
    if (signal.ssi_signo == SIGTSTP) {
        status_area_clear();
        signals_suspend();
    } else if (signal.ssi_signo == SIGUSR1) {
        if (session->options->config.modes & MODE_SNAPSHOT)
            recorder_request(session->recorder);
        else
            say("SIGUSR1 asks for a snapshot of the heap, which needs --heap-shot");
    }
    return G_SOURCE_CONTINUE;
}

static void say_text(const char *text)
{
    say("%s", text);
}

static bool load_recorder(struct session *session, GError **error)
{
    bool is_launch = session->options->operands != NULL;
    struct recorder_options options = {
        .config = &session->options->config,
        .sources = all_sources,
        .is_launch = is_launch,
        .name = is_launch ? session->options->name : NULL,
        .sink = {consume, session},
        .on_idle = is_launch ? NULL : stop_recording,
        .on_done = stop_recording,
        .context = session,
        .is_stopping = stopper_flag(session->stopper),
        .say = say_text,
    };

    session->recorder = recorder_new(&options, error);
    return session->recorder != NULL;
}

/* Returns false, having said why, on failure. */
static bool open_files(struct session *session, pid_t pid)
{
    const struct options *options = session->options;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) none = g_ptr_array_new(); /* each segment has the files */
    struct reader_wait wait = {
        stopper_flag(session->stopper),
        options->duration_ns ? now_ns() + MAX(options->duration_ns, LEAST_READER_WAIT_NS) : 0};

    session->outputs =
        outputs_open(options, options->every_ns ? none : options->report_paths, wait, &error);
    if (session->outputs)
        session->log_rotator = log_rotator_open(options, pid, wait, &error);
    if (error) {
        say_error(NULL, error);
        return false;
    }
    if (recorder_start(session->recorder, pid, &error))
        return !log_rotator_has_failed(session->log_rotator);
    say_error("cannot record", error);
    return false;
}

static void say_cannot_record(pid_t pid, const GError *error)
{
    g_autofree char *name = target_name_of(pid);
    g_autofree char *what = proc_age_ns(pid) == UINT64_MAX
                                ? g_strdup("cannot attach")
                                : g_strdup_printf("cannot attach to process %d (%s)", pid, name);

    say_error(what, error);
}

/* The clock alone starts at once, before a name has picked any of a launch's processes. */
static bool is_waiting_for_name(const struct session *session)
{
    return session->spawn && session->options->name &&
           !session->results->profile->recording.processes->len;
}

static void announce_start(struct session *session, const char *what)
{
    uint64_t duration_ns = session->options->duration_ns;

    if (session->has_started)
        return;
    if (!is_waiting_for_name(session) && !log_rotator_begin(session->log_rotator)) {
        stopper_set_duration(session->stopper, 1); /* it has said why, and we stop at once */
        return;
    }
    session->has_started = true;
    session->start_ns = now_ns();
    say("recording %s to %s%s", what, log_rotator_path(session->log_rotator),
        duration_ns || session->spawn ? "" : "; Ctrl-C stops");
    if (duration_ns)
        stopper_set_duration(session->stopper, duration_ns);
    if (session->options->every_ns)
        plan_cut(session);
    if (live_view_is_wanted(session->options))
        session->view = live_view_new(session->results->profile);
}

/* Takes over `target`. */
static bool add_target(struct session *session, struct target *target, GError **error)
{
    g_autofree char *what =
        g_strdup_printf("%s (PID %d%s%s)", target->name, target->pid, target->runtime ? ", " : "",
                        target_runtime_name(target));

    if (!recorder_add(session->recorder, target, error))
        return false;
    announce_start(session, what);
    return true;
}

static bool watch_machine(struct session *session)
{
    g_autoptr(GError) error = NULL;

    if (!load_recorder(session, &error))
        say_error("cannot record", error);
    else if (open_files(session, 0))
        announce_start(session, "every process");
    return session->has_started;
}

static bool attach(struct session *session)
{
    const struct options *options = session->options;
    g_autoptr(GError) error = NULL;
    pid_t pid =
        options->name
            ? find_process(options->name, modes_have(options->config.modes, TRAIT_RUNTIME), &error)
            : options->pid;

    if (!pid) {
        g_autofree char *what = g_strdup_printf("cannot attach to %s", options->name);

        say_error(what, error);
        return false;
    }

    g_autoptr(Target) target =
        target_await(pid, all_sources, &options->config, stopper_flag(session->stopper), &error);

    if (target && load_recorder(session, &error) && open_files(session, target->pid) &&
        add_target(session, g_steal_pointer(&target), &error))
        return true;
    if (error)
        say_cannot_record(pid, error);
    return false;
}

static bool on_target(void *context, struct process *process, bool is_late)
{
    struct session *session = context;
    const struct options *options = session->options;
    pid_t pid = process_pid(process);
    g_autoptr(GError) error = NULL;

    if (options->name && !process_has_name(process, options->name))
        return true;

    struct target *target = target_open(pid, all_sources, &options->config, &error);

    if (!target && error->code == ERROR_STARTING)
        return false;
    if (target)
        target->is_late = is_late;
    if (!target || !add_target(session, target, &error)) {
        g_autofree char *gap = g_strdup_printf("process %d could not be recorded: %.*s", pid,
                                               (int)strcspn(error->message, "\n"), error->message);

        say_cannot_record(pid, error);
        consume(session, &(struct event){EVENT_GAP, .time_ns = now_ns(), .warning = gap});
        session->has_failed = true;
    }
    return true;
}

static void on_command_exit(void *context, int code)
{
    struct session *session = context;

    session->has_command_ended = true;
    session->command_exit = code;
    stop_recording(session);
}

/* The caller frees the result. Returns NULL and sets `error` on failure. */
static char **environment_of_command(struct session *session, GError **error)
{
    const struct record_config *config = &session->options->config;

    if (config->calls && !(session->agents = agents_find(error)))
        return NULL;

    char **environment = caller_environment();
    g_autofree char *patterns = config->calls ? g_strjoinv("\n", config->calls) : NULL;
    const char *problem = NULL;

    if (config->modes & MODE_EXACT)
        environment = runtime_prepare_exact_launch(environment);
    if (!patterns)
        return environment;
    environment = runtime_prepare_calls_launch(environment, session->agents, &problem);
    if (problem)
        say("warning: %s", problem);
    return g_environ_setenv(environment, HOOK_PATTERNS_VARIABLE, patterns, true);
}

/* Threads that start after this have no more privileges than it leaves. */
static void prepare_to_record(struct session *session)
{
    privileges_keep_for_recording();
    session->stopper = stopper_new();
    session->stop_source = g_unix_fd_add(stopper_fd(session->stopper), G_IO_IN, on_stop, session);
}

static bool launch(struct session *session)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) environment = environment_of_command(session, &error);

    if (environment)
        session->spawn =
            spawn_prepare(session->options->operands, environment, &session->original_mask, &error);
    prepare_to_record(session); /* the command has been forked, with all that root has */
    if (session->spawn && !load_recorder(session, &error)) {
        say_error("cannot record", error);
        return false;
    }
    if (session->spawn && open_files(session, spawn_pid(session->spawn))) {
        /* The clock runs already, and our line goes before any of the command's. */
        if (!modes_have(session->options->config.modes, TRAIT_PROBES))
            announce_start(session, session->options->operands[0]);
        session->launch = launch_start(
            &(struct launch_options){
                .spawn = session->spawn,
                .uprobes = recorder_uprobes(session->recorder),
                .config = &session->options->config,
                .sources = all_sources,
                .on_target = on_target,
                .on_exit = on_command_exit,
                .context = session,
            },
            &error);
    }
    if (error)
        say_error(NULL, error);
    return session->launch != NULL;
}

static bool start(struct session *session)
{
    const struct options *options = session->options;

    if (options->operands)
        return launch(session);
    prepare_to_record(session);
    return options->pid || options->name ? attach(session) : watch_machine(session);
}

static void say_nothing_was_recorded(const struct session *session)
{
    const struct options *options = session->options;
    g_autoptr(GError) error = NULL;
    g_autofree char *runtimes = runtime_list_supported();

    if (!spawn_check(session->spawn, &error))
        say_error(NULL, error);
    else if (options->name)
        say("nothing was recorded: %s started no %sprocess named %s.\nCheck the name, or leave out "
            "-n.",
            options->operands[0],
            modes_have(options->config.modes, TRAIT_RUNTIME) ? "managed " : "", options->name);
    else if (options->config.usdt.name)
        say("nothing was recorded: %s loaded no file with the USDT probe %s:%s%s.\nList a file's "
            "probes with: readelf --notes FILE",
            options->operands[0], options->config.usdt.provider, options->config.usdt.name,
            modes_have(options->config.modes, TRAIT_RUNTIME) ? " beside a runtime" : "");
    else
        say("nothing was recorded: %s started no runtime that allocbpf knows.\nallocbpf records "
            "%s.",
            options->operands[0], runtimes);
}

static enum exit_code finish(struct session *session)
{
    if (session->launch && launch_has_missed_fork(session->launch))
        consume(session,
                &(struct event){EVENT_GAP, .time_ns = now_ns(),
                                .warning = "a process was started while allocbpf was stopped or "
                                           "starved, and may be missing from the recording."});
    if (session->has_command_ended)
        consume(session, &(struct event){EVENT_COMMAND_EXIT, .time_ns = now_ns(),
                                         .command_exit = session->command_exit});
    consume(session, &(struct event){EVENT_END, .time_ns = now_ns()});
    session->has_started &= !is_waiting_for_name(session);
    session->has_failed |= recorder_has_failed(session->recorder);
    /* The report can use their memory. */
    g_clear_pointer(&session->launch, launch_free);
    g_clear_pointer(&session->recorder, recorder_free);

    bool has_report = session->has_started || session->command_exit ||
                      rules_have_limits(&session->options->rules);

    /* A run that recorded nothing may have a failure to report, but not in place of older files. */
    if (!session->has_started)
        outputs_keep_old_files(session->outputs);
    if (has_report && !log_rotator_would_replace(session->log_rotator))
        log_rotator_begin(session->log_rotator);
    session->has_failed |= !log_rotator_close(g_steal_pointer(&session->log_rotator));
    if (!session->has_started && !session->has_failed)
        say_nothing_was_recorded(session);

    enum exit_code code =
        has_report ? outputs_write(session->outputs, session->results, NULL) : EXIT_FAILED;

    if (session->command_exit)
        return EXIT_COMMAND_FAILED;
    return code == EXIT_DONE && session->has_failed ? EXIT_FAILED : code;
}

enum exit_code record_command(const struct options *options)
{
    g_auto(Session) session = {
        .options = options,
        .loop = g_main_loop_new(NULL, false),
        .results = results_new(options, &options->rules),
    };

    session.signal_fd = signals_catch(live_view_is_wanted(options), &session.original_mask);
    session.signal_source = g_unix_fd_add(session.signal_fd, G_IO_IN, on_signal, &session);
    if (!start(&session))
        return EXIT_FAILED;
    g_main_loop_run(session.loop);
    return finish(&session);
}
