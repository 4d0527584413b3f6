/* A recording's log. With --every that is a row of segments, each with its own reports, of which
 * --keep leaves the newest. Once it is open, what goes wrong goes to g_message. */
#pragma once

#include "files.h"
#include "segment_store.h"

#include <allocbpf/event.h>

#define LOG_EXTENSION ".mlpd"
#define COMPRESSED_LOG_EXTENSION ".mlpd.gz"

struct log_rotator;

struct segment_reports {
    struct event_sink sink;
    /* Frees them, on any thread. Returns false if they were wanted, and not all were written. */
    bool (*close)(struct segment_reports *reports, bool are_wanted);
};

struct rotation {
    const char *path;  /* NULL: the default name */
    uint64_t every_ns; /* 0: one log, and the rest is not used */
    struct retention retention;
    const GArray *report_names; /* struct segment_name */
    /* For paths with that stamp. The function may be NULL. */
    struct segment_reports *(*open_reports)(const void *context, const char *stamp,
                                            struct reader_wait wait, GError **error);
    const void *context;
};

/* `pid` is for the default name, and may be 0. The caller owns the result. Returns NULL and sets
 * `error` on failure. */
struct log_rotator *log_rotator_open(const struct rotation *rotation, pid_t pid,
                                     struct reader_wait wait, GError **error);

/* Something is being recorded, so the log gets its name. One that never begins is deleted. Returns
 * whether it has begun. */
bool log_rotator_begin(struct log_rotator *rotator, bool may_replace);

/* Waits for the reports. Returns whether everything was written. It takes NULL. */
bool log_rotator_close(struct log_rotator *rotator);

struct event_sink log_rotator_sink(struct log_rotator *rotator);

/* Of the log that is being written. */
const char *log_rotator_path(const struct log_rotator *rotator);
bool log_rotator_has_failed(const struct log_rotator *rotator);

/* Begins the next segment, after an EVENT_PROGRESS. If it cannot, the segment goes on, unless that
 * cannot be written either. */
void log_rotator_cut(struct log_rotator *rotator);

/* As segment_store_keep. */
void log_rotator_keep(struct log_rotator *rotator, const char *cause);
