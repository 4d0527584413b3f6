/* Each mode's part of the text report: its lines in the summary, and its tables. */
#pragma once

#include "format.h"
#include "human.h"

/* Each line of the summary has a label this wide, which is blank if the one before goes on. */
#define LABEL_COLUMNS 13

void text_summary(FILE *file, const struct report *report, unsigned top);
void text_filters(FILE *file, const struct report *report);
void text_warnings(FILE *file, const GPtrArray *warnings);

void text_diff(FILE *file, const struct comparison *comparison,
               const struct output_options *options);

void text_alloc_summary(FILE *file, const struct report *report);
void text_alloc_tables(FILE *file, const struct report *report, unsigned top);

void text_gc_summary(FILE *file, const struct report *report);
void text_gc_tables(FILE *file, const struct report *report, unsigned top);

void text_lifetimes_summary(FILE *file, const struct report *report);
void text_lifetimes_tables(FILE *file, const struct report *report, unsigned top);

void text_heap_summary(FILE *file, const struct report *report);
void text_heap_tables(FILE *file, const struct report *report, unsigned top);
void text_heap_changes(FILE *file, const struct site_tables *old, const struct site_tables *new,
                       unsigned top);
void text_paths_of_growth(FILE *file, const struct site_tables *old, const struct report *new,
                          unsigned top);

void text_calls_summary(FILE *file, const struct report *report);
void text_calls_tables(FILE *file, const struct report *report, unsigned top);

void text_threads_summary(FILE *file, const struct report *report);
void text_threads_tables(FILE *file, const struct report *report, unsigned top);

void text_runtime_summary(FILE *file, const struct report *report);
void text_runtime_tables(FILE *file, const struct report *report, unsigned top);

void text_windows_summary(FILE *file, const struct report *report);
void text_windows_table(FILE *file, const struct report *report, unsigned top);
void text_limits(FILE *file, const struct report *report, unsigned top);

void text_cpu_summary(FILE *file, const struct report *report);
void text_cpu_tables(FILE *file, const struct report *report, unsigned top);

/* A site's innermost frames, one to a line. The first carries on a line of the caller's. */
void text_frames(FILE *file, const struct report *report, const struct site_row *site);

/* The heaviest sites under a title, each with its type and frames. Nothing if there are none. */
void text_sites(FILE *file, const struct report *report, const char *title,
                const struct site_tables *tables, unsigned top);

/* A row with a stack takes several lines, so such a table has fewer. */
static inline unsigned text_stack_rows(unsigned top)
{
    return (top + 1) / 2;
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
