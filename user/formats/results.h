/* All that some formats need of the events, and then their reports. */
#pragma once

#include "format.h"

struct results {
    struct profile *profile;
    struct sample_spool *samples; /* or NULL */
    struct report *reports[SPELLING_COUNT];
};

/* `rules` must outlive the result, which the caller owns. */
struct results *results_empty(const struct rules *rules);
void results_free(struct results *results);
DEFINE_AUTOPTR(Results, results)

/* Before the first event, for each format that will be written. */
void results_expect(struct results *results, const struct format *format);

struct event_sink results_sink(struct results *results);

/* Only after the last event. */
const struct report *results_report(struct results *results, const struct format *format);

/* The same for what changed from `old`. Both must outlive the result, which the caller owns. */
struct report *results_diff(struct results *old, struct results *new, const struct format *format,
                            const struct output_options *options);
