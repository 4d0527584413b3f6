/* What the helper is told. It gets the recording as logs in memory, so it does not depend on the
 * disk, and those pieces can be cut for it without making more files. */
#pragma once

#include "census.h"
#include "helper.h"

struct feed;

/* Takes over `helper`. `on_wish` is called when that wants a cut. The caller owns the result. */
struct feed *feed_new(struct helper *helper, void (*on_wish)(void *context), void *context);
void feed_free(struct feed *feed);

struct event_sink feed_sink(struct feed *feed);

/* That of --listen, or NULL. */
const char *feed_url(const struct feed *feed);

/* Both come after an EVENT_PROGRESS. */
void feed_cut(struct feed *feed, bool ends_segment);
void feed_tell(struct feed *feed, const struct census *census, uint64_t kept_moments);

/* When it was last cut. */
uint64_t feed_cut_ns(const struct feed *feed);
