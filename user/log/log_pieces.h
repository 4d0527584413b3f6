/* Cuts a recording's events into pieces that each stand alone. Each event goes into one piece, with
 * the names, stacks, process, thread and window that it needs, and no others. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

typedef struct log_pieces LogPieces;

/* The caller owns the result. */
struct log_pieces *log_pieces_new(struct event_sink first);
void log_pieces_free(struct log_pieces *pieces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogPieces, log_pieces_free)

/* The first event must be EVENT_SETTINGS. */
struct event_sink log_pieces_sink(struct log_pieces *pieces);

/* Ends the piece at its last EVENT_PROGRESS, and goes on in `next`. */
void log_pieces_cut(struct log_pieces *pieces, struct event_sink next, uint64_t wall_time_ms);
