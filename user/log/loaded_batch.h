/* A runtime loads tens of thousands of names, so many share one extension record, deflated. See
 * docs/log-format.md. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define LOADED_BATCH_PREFIX "ab:loaded data="

/* Returns whether the batch is full. */
bool loaded_batch_add(GString *batch, const struct event_loaded *loaded);

/* Replaces `text` with the record's, and empties the batch. */
void loaded_batch_take(GString *batch, GString *text);

/* Emits `event` with each name in a record's text. Returns false if that makes no sense. */
bool loaded_batch_read(const char *text, struct event event, struct event_sink sink);
