#include "session.h"

#include "find_process.h"
#include "launch.h"
#include "process_watch.h"
#include "recorder.h"
#include "segmenter.h"
#include "sources.h"
#include "symbol_path.h"

#define LEAST_READER_WAIT_NS NS_PER_S

struct session {
    struct session_options options;
    const atomic_bool *is_stopping;
    struct recorder *recorder;
    struct spawn *spawn;
    struct launch *launch;
    struct log_rotator *logs;
    struct symbol_path *symbols;
    struct process_watch *watch; /* with --all */
    struct segmenter *segmenter; /* with --every */
    uint64_t start_ns;           /* when it was announced, or 0 */
    bool has_process, has_failed, has_command_ended;
    int command_exit;
};

static bool needs(const struct session *session, enum mode_trait trait)
{
    return modes_have(session->options.config->modes, trait);
}

static void consume(void *consumer, const struct event *event)
{
    struct session *session = consumer;

    event_emit(log_rotator_sink(session->logs), event);
    event_emit(session->options.sink, event);
    if (session->segmenter)
        segmenter_consume(session->segmenter, event);
    session->has_process |= event->kind == EVENT_PROCESS;
    if (event->kind == EVENT_PROCESS && session->start_ns)
        log_rotator_begin(session->logs, true);
}

static void emit(struct session *session, struct event event)
{
    event.time_ns = now_ns();
    consume(session, &event);
}

static void report_done(void *context)
{
    const struct session *session = context;

    session->options.on_done(session->options.context);
}

static void on_flush(void *context)
{
    const struct session *session = context;

    if (session->segmenter)
        segmenter_end_round(session->segmenter);
}

static bool load_recorder(struct session *session, GError **error)
{
    session->symbols =
        symbol_path_new(session->options.symbol_paths, (struct event_sink){consume, session});

    struct recorder_options options = {
        .config = session->options.config,
        .sources = all_sources,
        .is_launch = session->spawn != NULL,
        .name = session->spawn ? session->options.name : NULL,
        .sink = symbol_path_sink(session->symbols),
        .on_done = report_done,
        .on_flush = on_flush,
        .context = session,
        .is_stopping = session->is_stopping,
    };

    session->recorder = recorder_new(&options, error);
    return session->recorder != NULL;
}

/* Returns false. */
static bool report_error(const struct session *session, const char *what, const GError *error)
{
    session->options.on_error(what, error);
    return false;
}

static bool report_cannot_attach(const struct session *session, pid_t pid, const GError *error)
{
    g_autofree char *name = target_name_of(pid);
    g_autofree char *what = proc_age_ns(pid) == UINT64_MAX
                                ? g_strdup("cannot attach")
                                : g_strdup_printf("cannot attach to process %d (%s)", pid, name);

    return report_error(session, what, error);
}

static bool open_files(struct session *session, pid_t pid)
{
    const struct session_options *options = &session->options;
    g_autoptr(GError) error = NULL;
    struct reader_wait wait = {
        session->is_stopping,
        options->duration_ns ? now_ns() + MAX(options->duration_ns, LEAST_READER_WAIT_NS) : 0};

    if (options->on_ready(options->context, wait, &error))
        session->logs = log_rotator_open(&options->rotation, pid, wait, &error);
    if (error)
        return report_error(session, NULL, error);
    if (!recorder_start(session->recorder, pid, &error))
        return report_error(session, "cannot record", error);
    return !log_rotator_has_failed(session->logs);
}

/* The clock alone starts at once, before a name has picked any of a launch's processes. */
static bool is_waiting_for_name(const struct session *session)
{
    return session->spawn && session->options.name && !session->has_process;
}

static void announce_start(struct session *session, const char *what)
{
    if (session->start_ns)
        return;
    if (!is_waiting_for_name(session) && !log_rotator_begin(session->logs, true)) {
        report_done(session);
        return;
    }
    session->start_ns = now_ns();
    g_message("recording %s to %s%s", what, log_rotator_path(session->logs),
              session->options.duration_ns || session->spawn ? "" : "; Ctrl-C stops");
    if (session->segmenter)
        segmenter_start(session->segmenter, session->recorder, session->logs);
    session->options.on_start(session->options.context);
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

static bool attach(struct session *session)
{
    const struct session_options *options = &session->options;
    g_autoptr(GError) error = NULL;
    pid_t pid = options->name ? find_process(options->name, needs(session, TRAIT_RUNTIME), &error)
                              : options->pid;

    if (!pid) {
        g_autofree char *what = g_strdup_printf("cannot attach to %s", options->name);

        return report_error(session, what, error);
    }

    g_autoptr(Target) target =
        target_await(pid, all_sources, options->config, session->is_stopping, &error);

    if (target && load_recorder(session, &error) && open_files(session, target->pid) &&
        add_target(session, g_steal_pointer(&target), &error))
        return true;
    return error && report_cannot_attach(session, pid, error);
}

static char *describe_gap(pid_t pid, const GError *error)
{
    return g_strdup_printf("process %d could not be recorded: %.*s", pid,
                           (int)strcspn(error->message, "\n"), error->message);
}

static void on_target(void *context, pid_t pid, struct target *target, const GError *problem)
{
    struct session *session = context;
    g_autoptr(GError) error = target ? NULL : g_error_copy(problem);

    if (target && add_target(session, target, &error))
        return;

    g_autofree char *gap = describe_gap(pid, error);

    report_cannot_attach(session, pid, error);
    emit(session, (struct event){EVENT_GAP, .warning = gap});
    session->has_failed = true;
}

/* The rest go on, and so this is no failure. It has been said, so the last report does not repeat
 * it, unless a limit depends on it. */
static void on_found(void *context, pid_t pid, struct target *target, const GError *problem)
{
    struct session *session = context;
    g_autoptr(GError) error = target ? NULL : g_error_copy(problem);

    if ((target && add_target(session, target, &error)) || !proc_stack_start(pid))
        return;

    g_autofree char *gap = describe_gap(pid, error);

    report_cannot_attach(session, pid, error);
    if (needs(session, TRAIT_LOSSLESS))
        emit(session, (struct event){EVENT_GAP, .warning = gap});
    else
        event_emit(log_rotator_sink(session->logs),
                   &(struct event){EVENT_GAP, .time_ns = now_ns(), .warning = gap});
}

static void on_command_exit(void *context, int code)
{
    struct session *session = context;

    session->has_command_ended = true;
    session->command_exit = code;
    report_done(session);
}

static bool launch(struct session *session)
{
    g_autoptr(GError) error = NULL;

    /* The clock runs already, and our line goes before any of the command's. */
    if (!needs(session, TRAIT_PROBES))
        announce_start(session, session->options.command[0]);
    session->launch = launch_start(
        &(struct launch_options){
            .spawn = session->spawn,
            .uprobes = recorder_uprobes(session->recorder),
            .config = session->options.config,
            .sources = all_sources,
            .name = session->options.name,
            .on_target = on_target,
            .on_exit = on_command_exit,
            .context = session,
        },
        &error);
    return session->launch || report_error(session, NULL, error);
}

bool session_start(struct session *session, const atomic_bool *is_stopping)
{
    g_autoptr(GError) error = NULL;

    session->is_stopping = is_stopping;
    if (!session->spawn && (session->options.pid || session->options.name))
        return attach(session);
    if (!load_recorder(session, &error))
        return report_error(session, "cannot record", error);
    if (!open_files(session, session->spawn ? spawn_pid(session->spawn) : 0))
        return false;
    if (session->spawn)
        return launch(session);
    announce_start(session, session->options.config->is_all ? "every .NET and Mono process"
                                                            : "every process");
    if (session->start_ns && session->options.config->is_all)
        session->watch = process_watch_start(&(struct watch_options){
            session->options.config, all_sources, session->options.names, on_found, session});
    return session->start_ns;
}

struct session *session_new(const struct session_options *options)
{
    struct session *session = g_memdup2(&(struct session){*options}, sizeof(*session));
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) environment =
        options->command
            ? sources_prepare_launch(all_sources, options->config, caller_environment(), &error)
            : NULL;

    if (environment)
        session->spawn =
            spawn_prepare(options->command, environment, options->command_mask, &error);

    struct helper *helper = !error && serving_is_wanted(options->serving)
                                ? helper_start(options->serving, options->rules, &error)
                                : NULL;

    if (error) {
        report_error(session, NULL, error);
        session_free(session);
        return NULL;
    }
    if (options->rotation.every_ns)
        session->segmenter = segmenter_new(&(struct segmenter_options){options->rotation.every_ns,
                                                                       options->duration_ns,
                                                                       options->triggers,
                                                                       {consume, session},
                                                                       options->on_cut,
                                                                       options->context},
                                           helper);
    return session;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    process_watch_free(session->watch);
    launch_free(session->launch);
    spawn_free(session->spawn);
    recorder_free(session->recorder);
    symbol_path_free(session->symbols);
    segmenter_free(session->segmenter);
    log_rotator_close(session->logs);
    g_free(session);
}

void session_serve_command(struct session *session)
{
    if (session->launch)
        launch_serve(session->launch);
}

bool session_is_command_running(const struct session *session)
{
    return session->spawn && !session->has_command_ended;
}

void session_request(struct session *session)
{
    recorder_request(session->recorder, 0);
}

void session_stop(struct session *session)
{
    g_clear_pointer(&session->watch, process_watch_free);
    if (session->segmenter)
        segmenter_stop(session->segmenter);
    if (session->launch)
        launch_let_go(session->launch);
    recorder_stop(session->recorder);
}

static void say_nothing_was_recorded(const struct session *session)
{
    const struct session_options *options = &session->options;
    const struct usdt_probe *probe = &options->config->usdt;
    bool is_managed = needs(session, TRAIT_RUNTIME);
    g_autoptr(GError) error = NULL;
    g_autofree char *runtimes = runtime_list_supported();

    if (!spawn_check(session->spawn, &error))
        report_error(session, NULL, error);
    else if (options->name)
        g_message("nothing was recorded: %s started no %sprocess named %s.\n"
                  "Check the name, or leave out -n.",
                  options->command[0], is_managed ? "managed " : "", options->name);
    else if (probe->name)
        g_message("nothing was recorded: %s loaded no file with the USDT probe %s:%s%s.\n"
                  "List a file's probes with: readelf --notes FILE",
                  options->command[0], probe->provider, probe->name,
                  is_managed ? " beside a runtime" : "");
    else
        g_message("nothing was recorded: %s started no runtime that allocbpf knows.\n"
                  "allocbpf records %s.",
                  options->command[0], runtimes);
}

struct session_result session_finish(struct session *session, bool is_log_needed)
{
    if (session->launch && launch_has_missed_fork(session->launch))
        emit(session,
             (struct event){EVENT_GAP, .warning =
                                           "a process was started while allocbpf was stopped or "
                                           "starved, and may be missing from the recording."});
    if (session->has_command_ended)
        emit(session, (struct event){EVENT_COMMAND_EXIT, .command_exit = session->command_exit});
    emit(session, (struct event){EVENT_END});

    struct session_result result = {session->start_ns && !is_waiting_for_name(session),
                                    session->has_failed || recorder_has_failed(session->recorder),
                                    session->command_exit};

    /* The report can use their memory. */
    g_clear_pointer(&session->launch, launch_free);
    g_clear_pointer(&session->recorder, recorder_free);
    g_clear_pointer(&session->segmenter, segmenter_free);
    if (result.has_recorded || result.command_exit || is_log_needed)
        log_rotator_begin(session->logs, false);
    result.has_failed |= !log_rotator_close(g_steal_pointer(&session->logs));
    if (!result.has_recorded && !result.has_failed)
        say_nothing_was_recorded(session);
    return result;
}
