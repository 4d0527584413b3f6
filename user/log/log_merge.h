/* Makes one stream of the events of several logs, which share a catalog and come in the order in
 * which they began. They go onto the first one's clock, and a time in which none was recording is
 * left out, so that rates stay right. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

/* The caller owns the result. */
struct log_merge *log_merge_new(struct event_sink sink);
void log_merge_free(struct log_merge *merge);
DEFINE_AUTOPTR(LogMerge, log_merge)

/* The sink for the next log. */
struct event_sink log_merge_next(struct log_merge *merge);

/* Sends EVENT_END if every log has. */
void log_merge_finish(struct log_merge *merge);
