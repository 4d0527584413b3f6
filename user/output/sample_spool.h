/* CPU samples one by one, for a format that shows them in time. They wait in a temporary file,
 * since their names bind only at the end and memory must not follow the length of a log. */
#pragma once

#include "sites.h"

struct sample_spool;

struct spooled_sample {
    struct site_key key;
    uint64_t time_ns;
};

/* The caller owns the result. */
struct sample_spool *sample_spool_new(void);
void sample_spool_free(struct sample_spool *spool);

void sample_spool_consume(struct sample_spool *spool, const struct event *event);

void sample_spool_rewind(struct sample_spool *spool);
bool sample_spool_next(struct sample_spool *spool, struct spooled_sample *sample);

/* The errno of the first thing that failed, or 0. */
int sample_spool_errno(const struct sample_spool *spool);
