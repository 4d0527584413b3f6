/* Cuts a recording's events into segments that each stand alone. Each event goes into one segment,
 * with the process, thread and window that it needs, and no others. Each has ids of its own. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

/* The caller owns the result. */
struct log_segments *log_segments_new(struct event_sink first);
void log_segments_free(struct log_segments *segments);
DEFINE_AUTOPTR(LogSegments, log_segments)

/* The first event must be EVENT_SETTINGS. */
struct event_sink log_segments_sink(struct log_segments *segments);

/* Ends the segment at its last EVENT_PROGRESS, and goes on in `next`. */
void log_segments_cut(struct log_segments *segments, struct event_sink next, uint64_t wall_time_ms);
