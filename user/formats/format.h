/* The formats of a report. A new one is a file that defines a struct format, and a line in
 * format.c. */
#pragma once

#include "profile.h"
#include "registry.h"

#include <stdio.h>

struct sample_spool;

#define DEFAULT_TOP 10
#define FRAMES_DEFAULT (-1)

struct output_options {
    const struct metric *metric;     /* for formats that hold one value; NULL for the default */
    int top;                         /* rows in each table for people */
    int frames;                      /* of each stack in text: 0 for all, or FRAMES_DEFAULT */
    const GPtrArray *source_folders; /* where the page looks for source files, or NULL */
    bool with_warnings;              /* the reader will not see them on standard error */
    bool is_top_given;
    const struct table_type *table; /* for CSV; NULL for the default */
    struct sample_spool *samples;   /* for a format that `needs_samples` */
};

/* The caller of `write` learns of failure from ferror. */
struct format {
    const char *name;
    const char *extensions[2];
    const char *purpose; /* for the help */
    void (*write)(FILE *file, const struct report *report, const struct output_options *options);
    enum spelling spelling;
    bool shows_diffs, is_binary, needs_activity, needs_facts, needs_samples, needs_graph;
    label_mask labels; /* those that it shows */
    bool takes_lines;  /* with --lines, a frame is a line */

    /* What the file could not hold, or NULL. The caller frees it. The function may be NULL. */
    char *(*caveat)(const struct report *report, const struct output_options *options);
};

extern const struct format text_format, json_format, csv_format, folded_format, svg_format,
    html_format, pprof_format, speedscope_format, trace_format, mprof_format, gcdump_format,
    markdown_format, junit_format;

/* All of them, and then NULL. */
extern const struct format *const formats[];

/* Letter case does not matter. Both return NULL if there is no such format. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/* The length of the extension by which `path` has a format, or 0. */
size_t format_extension_length(const char *path);

/* For messages; the caller frees the result. */
char *format_list(bool as_extensions, bool is_for_diff);

bool path_has_extension(const char *path, const char *extension);
