/* Every analysis behind one sink. A recording and `report` on its log both feed one of these. */
#pragma once

#include "live_summary.h"
#include "loaded.h"
#include "report.h"

struct profile {
    struct recording recording;
    struct loaded *loaded;
    GArray *running;                  /* each analysis, with its state */
    GArray *takers[EVENT_KIND_COUNT]; /* those of them that take each kind */
};

/* `rules` must outlive the result, which the caller owns. They may be NULL. */
struct profile *profile_new(const struct rules *rules);
void profile_free(struct profile *profile);
DEFINE_AUTOPTR(Profile, profile)

/* Before the first event. It takes time and memory, and few formats show it. */
void profile_follow_activity(struct profile *profile);

/* Keeps an endless recording's memory bounded, by forgetting single GCs. */
void profile_shed(struct profile *profile);

struct event_sink profile_sink(struct profile *profile);

/* Brings a summary of its recording up to date. */
void profile_watch(const struct profile *profile, struct live_summary *live);

/* `profile` must outlive the result, which the caller owns. */
struct report *report_new(struct profile *profile, enum spelling spelling);

/* Adds the breakdowns to one of its reports. No table may be added after that. */
void profile_break_down(const struct profile *profile, struct report *report);
