/* The finished tables of a profile: what every output format is made from. */
#pragma once

#include "verdict.h"

typedef struct report Report;

struct report {
    const struct recording *recording;
    const struct name_table *names;
    struct sieve *sieve;
    const struct threads *all_threads;
    uint64_t start_ns, duration_ns;  /* of the time that the rules keep */
    bool has_alloc, has_gc, has_cpu; /* whether each was recorded */
    mode_set modes;
    bool is_sampled; /* the allocations are estimates */
    const struct rules *rules;
    struct site_tables alloc, cpu, large, throws, jit;
    GArray *processes;     /* struct process_row, those that the rules keep */
    const GArray *ignored; /* struct ignored_row: what `alloc` and `tally` leave out */
    struct tally_tables tally;
    struct verdict verdict;
    GArray *threads; /* struct thread_row */
    struct collection_tables gc;
    struct lifetime_tables lifetimes;
    struct snapshot_tables heap;
    struct contention_tables contention;
    struct timeline_tables timeline;
    struct call_tables calls;
    struct activity_table *activity; /* NULL unless the profile follows it, like the next */
    const struct lanes *lanes;
    GPtrArray *warnings; /* all that a reader should know before trusting the figures */
};

/* `profile` must outlive the result, which the caller owns. */
struct report *report_new(struct profile *profile, enum spelling spelling);
void report_free(struct report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* The time from the start of the recording. */
uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns);

/* Its one process, or how many it has. The caller frees the result. */
char *report_title(const struct report *report);

/* The name and the real PID of the process that a row's `pid` stands for. */
uint32_t report_pid(const struct report *report, uint32_t pid);
const char *report_process_name(const struct report *report, uint32_t pid);
