/* Events to MLPD. The file only ever grows by whole buffers, and is brought up to date at each
 * EVENT_PROGRESS, so it can be read at any time and survives the writer's death. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

/* Writes to `fd`, which stays the caller's. The caller owns the result. */
struct log_writer *log_writer_new(int fd, bool is_compressed);
void log_writer_free(struct log_writer *writer);
DEFINE_AUTOPTR(LogWriter, log_writer)

/* The first event must be EVENT_SETTINGS. */
struct event_sink log_writer_sink(struct log_writer *writer);

struct write_queue *log_writer_queue(const struct log_writer *writer);
