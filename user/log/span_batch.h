/* Spans are too many for a record each, so many share one extension record. See docs/log-format.md.
 */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define SPAN_BATCH_PREFIX "ab:spans data="

struct span_batch {
    GString *bytes;
    struct event last; /* all zeros at its start */
};

void span_batch_add(struct span_batch *batch, const struct event *event);

/* Replaces `text` with the record's, and empties the batch. */
void span_batch_take(struct span_batch *batch, GString *text);

/* Emits the spans in a record's text, up to any that makes no sense. Returns whether all did. */
bool span_batch_read(const char *text, struct event_sink sink);
