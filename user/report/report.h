/* What every format is written from: summary lines, figures, tables and stacks. The analyses add
 * them. A diff is a report too. */
#pragma once

#include "human.h"
#include "load.h"
#include "metric.h"
#include "table.h"
#include "tally.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

struct summary_line {
    const char *label; /* "" if it goes on from the line before */
    const char *text;
};

/* One value for scripts. */
struct figure {
    const char *path; /* as a table's */
    enum unit unit;
    union cell cell;
};

struct table {
    const struct table_type *type;
    const GArray *rows;
    const char *view; /* the part of the page that has it, or NULL for the overview */
};

struct stacks {
    const struct metric *metric;
    const struct site_tables *tables;
};

struct comparable {
    const struct diff_type *type;
    const struct site_tables *tables;
    bool is_lacking; /* it was to be recorded, but none came */
};

struct report {
    const struct recording *recording;
    const struct rules *rules;
    const struct name_table *names;
    struct filter *filter;
    mode_set modes;
    bool is_sampled;                /* the allocations are estimates */
    uint64_t start_ns, duration_ns; /* of the time that the rules keep */
    GArray *processes;              /* struct process_row, those that the rules keep */

    /* Each is an array of the structure of its name, in the order in which they are shown. */
    GArray *summary_lines, *figures, *tables, *listings, *stacks, *comparables;
    GArray *breakdowns;          /* NULL until breakdown.c adds one */
    GArray *process_lines;       /* a struct summary_line for each process, the heaviest first */
    GPtrArray *warnings;         /* all that a reader should know before trusting the figures */
    const char *effect_of_loss;  /* what lost records mean for it */
    GHashTable *charged_modules; /* the ids of the user's assemblies that rows by line are in */
    struct tally tally;
    struct verdict verdict;
    struct load load;
    struct basis basis; /* of a diff */

    const struct metric *metric;            /* the default, even if the log holds none */
    const struct table_type *table;         /* the default where the log lacks that metric */
    const struct report *sides[SIDE_COUNT]; /* of a diff, which has all above `processes` from the
                                               new one. Else NULL */
    GHashTable
        *details; /* what analyses have for formats with a record for it, by keys of theirs */
    GHashTable *line_frames; /* for call_tree.c */
    GStringChunk *texts;
    Arena *arena; /* owns the report, and all that is added to it */
};

/* For listings of struct site_row that are not in a table. Its keys are the fields' names. */
extern const struct table_type sites_table;

/* Both must outlive the result, which the caller owns. */
struct report *report_empty(const struct recording *recording, const struct name_table *names);
void report_free(struct report *report);
DEFINE_AUTOPTR(Report, report)

/* What these return lasts as long as the report. */
const char *report_text(const struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
struct site_tables *report_tabulate(struct report *report, const struct sites *sites);

/* With a `label` of NULL, the text goes on the end of the last line. */
void report_put_line(struct report *report, const char *label, const char *text);

/* These format as printf does. */
#define report_add_line(report, label, ...)                                                        \
    report_put_line(report, label, report_text(report, __VA_ARGS__))
#define report_extend_line(report, ...) report_add_line(report, NULL, __VA_ARGS__)
#define report_warn(report, ...) g_ptr_array_add((report)->warnings, g_strdup_printf(__VA_ARGS__))

/* All that is added must last as long as the report. */
void report_add_figure(struct report *report, const char *path, enum unit unit, uint64_t number);
void report_add_cell(struct report *report, const char *path, enum unit unit, union cell cell);
void report_add_bounds(struct report *report, const char *path, enum unit unit, uint64_t low,
                       uint64_t high);
void report_add_table(struct report *report, const struct table_type *type, const GArray *rows);
void report_add_comparable(struct report *report, const struct diff_type *type,
                           const struct site_tables *tables, bool is_lacking);
void report_compare_sum(struct report *report, const struct diff_type *type, struct amount sum);

/* Gives that view to the tables from the `first` on. */
void report_set_view(struct report *report, guint first, const char *view);

/* Returns the report's copy of `listing`, with those two, which may be changed until the next. */
struct listing *report_add_listing(struct report *report, const struct listing *listing,
                                   const GArray *rows, uint64_t whole);

/* `metrics` end in one without a name, or with another diff. They share these stacks. */
void report_add_stacks(struct report *report, const struct metric *metrics,
                       const struct site_tables *tables);

/* The lines of the summary, with at most `top` processes. The caller owns the result. */
GArray *report_summary(const struct report *report, unsigned top);

static inline bool report_is_diff(const struct report *report)
{
    return report->sides[SIDE_NEW];
}

/* Whether a table or column with those modes is shown. */
static inline bool report_shows(const struct report *report, mode_set modes)
{
    return !modes || report->modes & modes;
}

/* Both return NULL if the report has none. */
const struct table *report_table(const struct report *report, const struct table_type *type);
const struct stacks *report_stacks(const struct report *report, const char *metric);

/* Both are empty if the report has none. */
const GArray *report_rows(const struct report *report, const struct table_type *type);
const struct site_tables *report_sites(const struct report *report, const char *metric);

/* What --metric and --table stand for. Either may be NULL, for the default. A diff was made for
 * them. */
const struct metric *report_metric_for(const struct report *report, const struct metric *metric);
const struct table_type *report_table_for(const struct report *report, const struct metric *metric,
                                          const struct table_type *table);

/* The time from the start of the recording. */
uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns);

/* Its one process, or how many it has. The caller frees the result. */
char *report_title(const struct report *report);

/* NAME (PID) of the process with that key if the recording has several, or else NULL. */
const char *report_process_label(const struct report *report, uint32_t key);
