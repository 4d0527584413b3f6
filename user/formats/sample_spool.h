/* CPU samples and calls one by one, for a format that shows them in time. They wait in a temporary
 * file, since their names bind only at the end and memory must not follow the length of a log. */
#pragma once

#include "labels.h"

#include <allocbpf/event.h>
#include <glib.h>

#define MAX_SPOOLED_CALL_STEPS 1000000

struct sample_spool;

struct spooled_sample {
    uint32_t series, pid, tid; /* as in the log */
    uint32_t stack;            /* after a step of a call, that of those that are open */
    uint64_t time_ns : 63, is_call : 1;
    uint64_t labels; /* from labels_of_event */
};

/* The caller owns the result. */
struct sample_spool *sample_spool_new(void);
void sample_spool_free(struct sample_spool *spool);

void sample_spool_consume(struct sample_spool *spool, const struct event *event,
                          struct label_table *labels);

bool sample_spool_lacks_calls(const struct sample_spool *spool);

void sample_spool_rewind(struct sample_spool *spool);
bool sample_spool_next(struct sample_spool *spool, struct spooled_sample *sample);

/* The errno of the first thing that failed, or 0. */
int sample_spool_errno(const struct sample_spool *spool);
