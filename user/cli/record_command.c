/* What surrounds a recording's session: signals, the live table, the reports and the exit code. */
#include "baseline.h"
#include "closing_report.h"
#include "commands.h"
#include "live_view.h"
#include "messages.h"
#include "outputs.h"
#include "privileges.h"
#include "segment_reports.h"
#include "session.h"
#include "signals.h"
#include "status_area.h"
#include "stopper.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

typedef struct run Run;

struct run {
    const struct options *options;
    GMainLoop *loop;
    int signal_fd;
    struct stopper *stopper;
    guint signal_source, stop_source, done_source;
    struct session *session;
    struct closing_report *report;
    struct outputs *outputs;
    struct live_view *view; /* or NULL */
    bool has_stopped;
};

static void run_clear(struct run *run)
{
    g_clear_handle_id(&run->stop_source, g_source_remove);
    g_clear_handle_id(&run->signal_source, g_source_remove);
    g_clear_handle_id(&run->done_source, g_source_remove);
    session_free(run->session);
    close_if_open(run->signal_fd);
    live_view_free(run->view);
    outputs_free(run->outputs);
    closing_report_free(run->report);
    stopper_free(run->stopper);
    g_main_loop_unref(run->loop);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void stop(struct run *run)
{
    g_clear_pointer(&run->view, live_view_free);
    session_stop(run->session);
    if (session_is_command_running(run->session) && !run->has_stopped)
        say("stopped; waiting for the command to end");
    else
        g_main_loop_quit(run->loop);
    run->has_stopped = true;
}

static gboolean stop_when_done(void *context)
{
    struct run *run = context;

    run->done_source = 0;
    if (!run->has_stopped || !session_is_command_running(run->session))
        stop(run);
    return G_SOURCE_REMOVE;
}

/* The session may be in the middle of something. */
static void on_done(void *context)
{
    struct run *run = context;

    if (!run->done_source)
        run->done_source = g_idle_add_full(G_PRIORITY_HIGH, stop_when_done, run, NULL);
}

/* The time is up or a signal has come. Only a signal also ends the wait for a command. */
static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct run *run = context;
    unsigned signals = stopper_take(run->stopper);

    session_serve_command(run->session); /* Ctrl-C may have ended the command too */
    if (signals || !run->has_stopped)
        stop(run);
    return G_SOURCE_CONTINUE;
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *context)
{
    struct run *run = context;
    struct signalfd_siginfo signal;

    if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
        return G_SOURCE_CONTINUE;
    session_serve_command(run->session);
    if (signal.ssi_signo == SIGTSTP) {
        status_area_clear();
        signals_suspend();
    } else if (signal.ssi_signo == SIGUSR1 && run->options->config.modes & MODE_SNAPSHOT) {
        session_request(run->session);
    } else if (signal.ssi_signo == SIGUSR1) {
        say("SIGUSR1 asks for a snapshot of the heap, which needs --heap-shot");
    }
    return G_SOURCE_CONTINUE;
}

static bool on_ready(void *context, struct reader_wait wait, GError **error)
{
    struct run *run = context;
    const struct options *options = run->options;
    g_autoptr(GPtrArray) none = g_ptr_array_new(); /* each segment has the files */

    run->outputs =
        outputs_open(options, options->every_ns ? none : options->report_paths, wait, error);
    return run->outputs != NULL;
}

static void on_start(void *context)
{
    struct run *run = context;

    if (run->options->duration_ns)
        stopper_set_duration(run->stopper, run->options->duration_ns);
    if (live_view_is_wanted(run->options))
        run->view = live_view_new(run->report->results->profile);
}

static void on_cut(void *context)
{
    struct run *run = context;

    if (!closing_report_bound(run->report) || !run->view)
        return;
    live_view_free(run->view);
    run->view = live_view_new(run->report->results->profile);
}

static enum exit_code finish(struct run *run)
{
    bool has_limits = rules_have_limits(&run->options->rules);
    struct session_result result = session_finish(run->session, has_limits);

    /* A run that recorded nothing may have a failure to report, but not in place of older files. */
    if (!result.has_recorded)
        outputs_keep_old_files(run->outputs);

    enum exit_code code = result.has_recorded || result.command_exit || has_limits
                              ? outputs_write(run->outputs, run->report->results, NULL)
                              : EXIT_FAILED;

    if (result.command_exit)
        return EXIT_COMMAND_FAILED;
    return code == EXIT_DONE && result.has_failed ? EXIT_FAILED : code;
}

enum exit_code record_command(const struct options *options)
{
    g_autoptr(Baseline) baseline = baseline_read(options);

    if (!baseline)
        return EXIT_FAILED;

    g_autoptr(GArray) report_names = segment_reports_names(options);
    g_auto(Run) run = {options, g_main_loop_new(NULL, false),
                       .report = closing_report_new(options, baseline_rules(baseline))};
    sigset_t original_mask;

    run.signal_fd = signals_catch(live_view_is_wanted(options), &original_mask);
    run.signal_source = g_unix_fd_add(run.signal_fd, G_IO_IN, on_signal, &run);
    run.session = session_new(&(struct session_options){
        .config = &options->config,
        .pid = options->pid,
        .name = options->names->len && !options->config.is_all ? options->names->pdata[0] : NULL,
        .names = options->names,
        .command = options->operands,
        .command_mask = &original_mask,
        .symbol_paths = options->symbol_paths,
        .duration_ns = options->duration_ns,
        .rotation = {options->log_path, options->every_ns, options->retention, report_names,
                     options->report_paths->len ? segment_reports_open : NULL, options},
        .triggers = options->triggers,
        .serving = &options->serving,
        .rules = &options->rules,
        .sink = closing_report_sink(run.report),
        .on_ready = on_ready,
        .on_start = on_start,
        .on_cut = on_cut,
        .on_done = on_done,
        .on_error = say_error,
        .context = &run,
    });
    if (!run.session)
        return EXIT_FAILED;
    /* Threads that start after this have no more privileges than it leaves. */
    privileges_keep_for_recording();
    run.stopper = stopper_new();
    run.stop_source = g_unix_fd_add(stopper_fd(run.stopper), G_IO_IN, on_stop, &run);
    if (!session_start(run.session, stopper_flag(run.stopper)))
        return EXIT_FAILED;
    g_main_loop_run(run.loop);
    return finish(&run);
}
