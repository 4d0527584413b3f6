/* A recording's log. With --every that is a row of pieces, each with its own reports, of which
 * --keep leaves the newest. Once it is open, it says by itself what goes wrong. */
#pragma once

#include "options.h"

struct journal;

/* `pid` is for the default name, and may be 0. The caller owns the result. Returns NULL and sets
 * `error` on failure. */
struct journal *journal_open(const struct options *options, pid_t pid, GError **error);

/* Waits for the reports. Returns whether everything was written. It takes NULL. */
bool journal_close(struct journal *journal);

struct event_sink journal_sink(struct journal *journal);

/* Of the log that is being written. */
const char *journal_path(const struct journal *journal);
bool journal_has_failed(const struct journal *journal);

/* Begins the next piece, after an EVENT_PROGRESS. If it cannot, the piece goes on. */
void journal_cut(struct journal *journal);
