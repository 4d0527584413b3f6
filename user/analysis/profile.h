/* Every analysis behind one sink. A recording and `report` on its log both feed one of these. */
#pragma once

#include "activity.h"
#include "calls.h"
#include "contention.h"
#include "lanes.h"
#include "lifetimes.h"
#include "loaded.h"
#include "snapshots.h"
#include "tally.h"
#include "timeline.h"

typedef struct profile Profile;

struct profile {
    struct recording recording;
    struct name_table *names;
    struct tally *tally;
    struct loaded *loaded;
    struct sites *allocations, *cpu, *large, *throws, *jit;
    struct threads *threads;
    struct collections *collections;
    struct lifetimes *lifetimes;
    struct snapshots *snapshots;
    struct contention *contention;
    struct timeline *timeline;
    struct calls *calls;
    struct activity *activity; /* NULL unless it was asked for, like the next */
    struct lanes *lanes;
};

/* `rules` must outlive the result, which the caller owns. They may be NULL. */
struct profile *profile_new(const struct rules *rules);
void profile_free(struct profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Before the first event. It takes time and memory, and few formats show it. */
void profile_follow_activity(struct profile *profile);

/* Keeps an endless recording's memory bounded, by forgetting single collections. */
void profile_shed(struct profile *profile);

struct event_sink profile_sink(struct profile *profile);
