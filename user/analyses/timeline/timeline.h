/* --timeline: what threads and cores did, as sums and as lanes. */
#pragma once

#include "lanes.h"
#include "report.h"
#include "span_rows.h"

extern const struct table_type lives_table; /* struct life_row, those that ran longest first */
extern const struct table_type cores_table; /* struct core_row, by their numbers */

/* NULL without --timeline, and empty unless a format shows them. */
static inline const struct lanes *report_lanes(const struct report *report)
{
    return g_hash_table_lookup(report->details, &lives_table);
}
