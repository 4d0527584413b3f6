/* Every analysis, and the tables and metrics that they declare. */
#pragma once

#include "analysis.h"

#define METRIC_DEFAULT NULL

/* All of them, and then NULL. */
extern const struct analysis *const analyses[];

/* What --metric and --table take. Each list ends in NULL. */
const char *const *metric_names(void);
const char *const *table_names(void);

/* Both return NULL if there is none, or for NULL. */
const struct metric *metric_named(const char *name);
const struct table_type *table_named(const char *name);

/* Why a report cannot show what was asked of it. */
struct lack {
    const char *table;   /* the one that it lacks, or NULL if it is the metric */
    const char *subject; /* what it would need */
    char advice[64];     /* how to get that, as an order: "record with --gc" */
    const char *option;  /* of the mode that records it, without dashes; or NULL */
};

/* `metric` and `table` may be NULL. Sets `lack` if it returns true. */
bool report_lacks(const struct report *report, const struct metric *metric,
                  const struct table_type *table, struct lack *lack);
