/* What MLPD has no record for travels as the text "ab:KIND key=value ...", in a record that Mono's
 * decoders pass over. Readers ignore kinds and keys that they do not know. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define EXTENSION_PREFIX "ab:"
/* Rises only when an older reader would misread a log. */
#define EXTENSION_VERSION 1

/* Replaces `text` with the event's extension record. For an allocation, a throw or a method that
 * is the part which its MLPD record cannot hold. Returns false for kinds of event that need none.
 */
bool extension_format(const struct event *event, GString *text);

/* Fills in the kind of `event` and the fields that `text` holds. Strings go to `strings`, and
 * `version` is set by the first record of a log. Returns false for a kind that is not known. */
bool extension_parse(const char *text, struct event *event, GStringChunk *strings,
                     uint64_t *version);
