/* A recording's log. With --every that is a row of segments, each with its own reports, of which
 * --keep leaves the newest. Once it is open, it says by itself what goes wrong. */
#pragma once

#include "files.h"
#include "options.h"

struct log_rotator;

/* `pid` is for the default name, and may be 0. The caller owns the result. Returns NULL and sets
 * `error` on failure. */
struct log_rotator *log_rotator_open(const struct options *options, pid_t pid,
                                     struct reader_wait wait, GError **error);

/* Something is being recorded, so the log takes the place of any older one. One that never begins
 * is deleted. Returns false if it cannot. */
bool log_rotator_begin(struct log_rotator *log_rotator);
bool log_rotator_would_replace(const struct log_rotator *log_rotator);

/* Waits for the reports. Returns whether everything was written. It takes NULL. */
bool log_rotator_close(struct log_rotator *log_rotator);

struct event_sink log_rotator_sink(struct log_rotator *log_rotator);

/* Of the log that is being written. */
const char *log_rotator_path(const struct log_rotator *log_rotator);
bool log_rotator_has_failed(const struct log_rotator *log_rotator);

/* Begins the next segment, after an EVENT_PROGRESS. If it cannot, the segment goes on. */
void log_rotator_cut(struct log_rotator *log_rotator);
