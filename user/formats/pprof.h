/* A profile in pprof's format, to which any number of reports can be added. */
#pragma once

#include "report.h"

#include <stdio.h>

struct pprof_period {
    uint64_t start_wall_ns, duration_ns;
    uint64_t cpu_period_ns;
    const GPtrArray *comments; /* may be NULL */
};

/* It has the sample types of those metrics, which end with NULL. With `is_among_others`, none
 * borrows another's. The caller owns the result. */
struct pprof *pprof_new(const struct metric *const *metrics, bool is_among_others);
void pprof_free(struct pprof *pprof);
DEFINE_AUTOPTR(Pprof, pprof)

/* What pprof_add takes from a report. */
struct pprof_share {
    uint32_t pid;    /* 0 for every process */
    int flow, level; /* the factor, for metrics that add up over time and for those that do not */
};

void pprof_add(struct pprof *pprof, const struct report *report, struct pprof_share share);

/* About how much memory it takes; 0 without samples. */
size_t pprof_bytes(const struct pprof *pprof);

struct pprof_period pprof_period_of(const struct report *report);

/* Readers show `shown` first. It may be added to afterwards. */
void pprof_write(struct pprof *pprof, FILE *file, const struct metric *shown,
                 struct pprof_period period);
