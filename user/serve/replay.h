/* From pieces of the recording to reports, and from reports to bytes. */
#pragma once

#include "pprof.h"
#include "results.h"

/* `pieces` is a list of GBytes. The caller owns each result. */
struct results *replay(const GList *pieces, const struct rules *rules, const struct format *format);
GBytes *bytes_of_report(struct results *results, const struct format *format);
GBytes *bytes_of_pprof(struct pprof *pprof, const struct metric *shown, struct pprof_period period);

/* As pprof_format, but without trace ids, which would make each sample a series of its own. */
const struct format *served_pprof_format(void);

/* Makes `period` go on to the end of that report. It is all zeros at first. */
void period_extend(struct pprof_period *period, const struct report *report);
