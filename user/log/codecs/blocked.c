/* Sampled blocked threads, and the thread pool. */
#include "codec.h"

const struct codec blocked_codec = {
    .kinds = {{EVENT_BLOCKED,
               {"blocked",
                {FIELD("state", span.state), FIELD("stack", span.stack), FIELD("ns", span.ns),
                 FIELD("continued", span.is_continued)}}},
              {EVENT_POOL,
               {"pool",
                {FIELD("threads", pool.threads), FIELD("working", pool.working),
                 FIELD("queued", pool.queued), FIELD("blocked", pool.blocked),
                 FIELD("cores", pool.cores)}}}},
};
