/* The formats of a report. A new one is a file that defines a struct format, and a line in
 * format.c. */
#pragma once

#include "comparison.h"
#include "metric.h"

#include <stdio.h>

struct table;
struct sample_spool;

struct output_options {
    enum metric metric; /* for formats that hold one value */
    int top;            /* rows in each table for people */
    bool with_warnings; /* the reader will not see them on standard error */
    bool is_top_given;
    const struct table *table;    /* for CSV; NULL for the default */
    struct sample_spool *samples; /* for a format that `needs_samples` */
};

/* With both writers, the caller learns of failure from ferror. */
struct format {
    const char *name;
    const char *extensions[2];
    const char *purpose; /* for the help */
    void (*write)(FILE *file, const struct report *report, const struct output_options *options);
    void (*write_diff)(FILE *file, const struct comparison *comparison,
                       const struct output_options *options); /* may be NULL */
    enum spelling spelling;
    bool is_binary, needs_activity, needs_samples;

    /* What the file could not hold, or NULL. The caller frees it. The function may be NULL. */
    char *(*caveat)(const struct report *report, const struct output_options *options);
};

extern const struct format text_format, json_format, csv_format, folded_format, svg_format,
    html_format, pprof_format, speedscope_format, trace_format, mprof_format;

/* All of them, and then NULL. */
extern const struct format *const formats[];

/* What --metric and --table take. Each list ends in NULL. The look-ups take only names from it. */
const char *const *metric_names(void);
const char *const *table_names(void);
enum metric metric_named(const char *name);
const struct table *table_named(const char *name);

/* The verdict on the limits in a sentence, or with a line for each doubt. The caller frees it. */
char *text_verdict(const struct report *report);

/* Letter case does not matter. Both return NULL if there is no such format. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/* The length of the extension by which `path` has a format, or 0. */
size_t format_extension_length(const char *path);

/* For messages; the caller frees the result. */
char *format_list(bool as_extensions, bool is_for_diff);

bool path_has_extension(const char *path, const char *extension);
