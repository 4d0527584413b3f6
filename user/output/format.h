/* The formats of a report. A new one is a file that defines a struct format, and a line in
 * format.c. */
#pragma once

#include "report.h"

#include <stdio.h>

enum metric {
    METRIC_BYTES,
    METRIC_OBJECTS,
    METRIC_CPU,
    METRIC_DEFAULT, /* the first of those that the log holds */
};

struct output_options {
    enum metric metric; /* for formats that hold one value */
    int top;            /* rows in each table for people */
    bool with_warnings; /* the reader will not see them on standard error */
};

struct format {
    const char *name;
    const char *extension;
    /* The caller learns of failure from ferror. */
    void (*write)(FILE *file, const struct report *report, const struct output_options *options);
};

extern const struct format text_format, json_format, folded_format;

/* The verdict on the limits in a sentence, or with a line for each doubt. The caller frees it. */
char *text_verdict(const struct report *report);

/* The metric that `metric` stands for in this report. */
enum metric metric_in(const struct report *report, enum metric metric);
bool report_has_metric(const struct report *report, enum metric metric);

/* Letter case does not matter. Both return NULL if there is no such format. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/* For messages; the caller frees the result. */
char *format_list(bool as_extensions);

bool path_has_extension(const char *path, const char *extension);
