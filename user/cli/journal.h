/* A recording's log. With --every that is a row of pieces, each with its own reports, of which
 * --keep leaves the newest. Once it is open, it says by itself what goes wrong. */
#pragma once

#include "files.h"
#include "options.h"

struct journal;

/* `pid` is for the default name, and may be 0. The caller owns the result. Returns NULL and sets
 * `error` on failure. */
struct journal *journal_open(const struct options *options, pid_t pid, struct reader_wait wait,
                             GError **error);

/* Something is being recorded, so the log takes the place of any older one. One that never begins
 * is deleted. Returns false if it cannot. */
bool journal_begin(struct journal *journal);
bool journal_would_replace(const struct journal *journal);

/* Waits for the reports. Returns whether everything was written. It takes NULL. */
bool journal_close(struct journal *journal);

struct event_sink journal_sink(struct journal *journal);

/* Of the log that is being written. */
const char *journal_path(const struct journal *journal);
bool journal_has_failed(const struct journal *journal);

/* Begins the next piece, after an EVENT_PROGRESS. If it cannot, the piece goes on. */
void journal_cut(struct journal *journal);
