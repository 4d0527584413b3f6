/* The finished tables of a profile: what every output format is made from. */
#pragma once

#include "verdict.h"

typedef struct report Report;

struct report {
    const struct recording *recording;
    const struct name_table *names;
    uint64_t duration_ns;
    bool has_alloc, has_gc, has_cpu; /* whether each was recorded */
    bool is_sampled;                 /* the allocations are estimates */
    const struct rules *rules;
    struct site_tables alloc, cpu;
    GArray *ignored; /* struct ignored_row: what `alloc` and `tally` leave out */
    struct tally_tables tally;
    struct verdict verdict;
    GArray *threads; /* struct thread_row */
    struct collection_tables gc;
    GPtrArray *warnings; /* all that a reader should know before trusting the figures */
};

/* `profile` must outlive the result, which the caller owns. */
struct report *report_new(struct profile *profile);
void report_free(struct report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* The time from the start of the recording. */
uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns);

/* The name of a recorded process. */
const char *report_process_name(const struct report *report, uint32_t pid);
