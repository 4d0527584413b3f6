/* What a recording adds up for its live table and its last report. One in segments may go on for
 * months, so it starts afresh when that has grown large, unless a limit has to be judged. */
#pragma once

#include "options.h"
#include "results.h"

struct closing_report {
    const struct options *options;
    const struct rules *rules;
    struct results *results;
    struct log_segments *cutter; /* only with --every, whose ids are used again */
    uint64_t weight;
};

/* Both must outlive the result, which the caller owns. */
struct closing_report *closing_report_new(const struct options *options, const struct rules *rules);
void closing_report_free(struct closing_report *report);

struct event_sink closing_report_sink(struct closing_report *report);

/* At the end of a segment. Returns whether it has new `results`. */
bool closing_report_bound(struct closing_report *report);
