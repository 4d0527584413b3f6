/* A recording from start to end: every check, then the log, then the probes. It does its work in
 * GLib's default main context, which the caller runs. Its notices go to g_message. */
#pragma once

#include "config.h"
#include "log_rotator.h"
#include "serving.h"

#include <signal.h>

struct session;

struct session_options {
    const struct record_config *config;

    /* With none of these, the whole machine. Beside a command, the name picks its processes. */
    pid_t pid;
    const char *name;
    char **command;
    const sigset_t *command_mask;
    const GPtrArray *names; /* that pick among all processes */

    const GPtrArray *symbol_paths; /* may be NULL */
    uint64_t duration_ns;          /* 0: no limit. It is the caller who stops the session then */
    struct rotation rotation;
    const GArray *triggers; /* struct trigger */
    const struct serving *serving;
    const struct rules *rules; /* for what is served */
    struct event_sink sink;    /* gets the events that go into the log, before they are cut */

    /* The target has passed its checks, and nothing is armed yet. */
    bool (*on_ready)(void *context, struct reader_wait wait, GError **error);
    /* The first process is being recorded. */
    void (*on_start)(void *context);
    /* A segment has ended. */
    void (*on_cut)(void *context);
    /* Nothing is left to record, or the log cannot be written: time for session_stop. */
    void (*on_done)(void *context);
    /* `what` may be NULL. */
    void (*on_error)(const char *what, const GError *error);
    void *context;
};

struct session_result {
    bool has_recorded, has_failed;
    int command_exit;
};

/* Forks the command, with all our privileges, and holds it. Starts the helper. The caller owns the
 * result. Returns NULL after `on_error`, as the next returns false. */
struct session *session_new(const struct session_options *options);
bool session_start(struct session *session, const atomic_bool *is_stopping);
void session_free(struct session *session);

/* Call it at each SIGCHLD. */
void session_serve_command(struct session *session);
bool session_is_command_running(const struct session *session);

/* Asks the sources that act on demand to do so. */
void session_request(struct session *session);

/* Lifts the probes, and delivers what they saw. A command goes on. */
void session_stop(struct session *session);

/* Ends the events and closes the log. One with nothing recorded is kept only if it replaces no
 * other, and either the command has failed or it `is_log_needed`. */
struct session_result session_finish(struct session *session, bool is_log_needed);
