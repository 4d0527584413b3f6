/* EventPipe's stream, nettrace version 4, taken in parts of any size. It is untrusted. */
#pragma once

#include "event_stream.h"

#include <allocbpf/cursor.h>

#define MAX_NETTRACE_BLOCK_BYTES (16U << 20)
#define MAX_EVENT_TEXT_CHARACTERS 256 /* a longer name or argument is cut */

struct nettrace;

/* Passes on the events of `provider`. The caller owns the result. */
struct nettrace *nettrace_new(const char *provider, struct program_event_sink sink);
void nettrace_free(struct nettrace *trace);

/* What to take from its times, for a writer whose clock is ahead of ours. */
void nettrace_set_clock_offset(struct nettrace *trace, int64_t offset_ns);

/* Takes the stream's next bytes, and brings `progress` up to date. Returns false once the stream
 * has ended or makes no sense. */
bool nettrace_feed(struct nettrace *trace, struct cursor bytes, struct stream_progress *progress);

/* UTF-16 up to a NUL. Half a surrogate pair becomes U+FFFD. The caller frees the result. */
char *nettrace_take_text(struct cursor *bytes);
