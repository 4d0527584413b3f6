/* All that the formats in the options need of the events, and then their reports. */
#pragma once

#include "options.h"

typedef struct findings Findings;

struct findings {
    struct profile *profile;
    struct sample_spool *samples; /* or NULL */
    struct report *reports[SPELLING_COUNT];
};

/* `rules` must outlive the result, which the caller owns. */
struct findings *findings_new(const struct options *options, const struct rules *rules);
void findings_free(struct findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

struct event_sink findings_sink(struct findings *findings);

/* Only after the last event. */
const struct report *findings_report(struct findings *findings, const struct format *format);
