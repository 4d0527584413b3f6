/* Records targets: loads the sources, drains their records, and delivers events in order of time.
 * It does its work in GLib's default main context, which the caller runs. */
#pragma once

#include "target.h"

#include <allocbpf/event.h>

struct uprobes;

struct recorder_options {
    const struct record_config *config; /* must outlive the recorder, like `name` */
    source_list sources;
    bool is_launch;
    const char *name;       /* picks among a launch's processes; may be NULL */
    struct event_sink sink; /* gets nothing before recorder_start */
    /* Called when an attached target has exited, or a source has all that the recording is for. */
    void (*on_done)(void *context);
    /* Called when all that every target has done so far has been delivered. */
    void (*on_flush)(void *context);
    void *context;
    const atomic_bool *is_stopping; /* set by another thread, to end any wait; may be NULL */
};

/* Loads the BPF programs and arms nothing. Returns NULL and sets `error`, to ERROR_DENIED if we
 * lack the privileges. The caller owns the result. */
struct recorder *recorder_new(const struct recorder_options *options, GError **error);
void recorder_free(struct recorder *recorder);
DEFINE_AUTOPTR(Recorder, recorder)

struct uprobes *recorder_uprobes(const struct recorder *recorder);

/* Emits EVENT_SETTINGS, and starts what needs no target. `pid` is that of the target or of the
 * launched command, or 0 for the whole machine. */
bool recorder_start(struct recorder *recorder, pid_t pid, GError **error);

/* Takes over `target`, also on failure, and arms its probes. */
bool recorder_add(struct recorder *recorder, struct target *target, GError **error);

/* Delivers all that has been seen, which ends in EVENT_PROGRESS. It also happens by itself each
 * second, at times that suit the next flush that is planned. */
void recorder_flush(struct recorder *recorder);
void recorder_plan_flush(struct recorder *recorder, uint64_t time_ns);
uint64_t recorder_flushed_ns(const struct recorder *recorder);

/* Asks the sources that act on demand to do so, for that target, or with 0 for all. */
void recorder_request(struct recorder *recorder, pid_t pid);

/* Whether events that belong together have begun, or are about to, and have not ended. */
bool recorder_is_busy(const struct recorder *recorder);

/* Whether a source could not deliver all that was asked of it. */
bool recorder_has_failed(const struct recorder *recorder);

/* Disarms every probe, and delivers all that they saw. The caller emits EVENT_END. */
void recorder_stop(struct recorder *recorder);
