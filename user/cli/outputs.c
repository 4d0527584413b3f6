#include "outputs.h"

#include "files.h"
#include "messages.h"
#include "sample_spool.h"
#include "tables.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGE_EXTENSION ".part"

struct output {
    FILE *file;
    const struct format *format;
    char *buffer; /* or NULL */
    char *path;
    char *stage_path; /* NULL once the file has its name */
};

struct outputs {
    const struct options *options;
    GArray *files; /* struct output */
};

static void clear_output(void *pointer)
{
    struct output *output = pointer;

    fclose(output->file);
    if (output->stage_path)
        file_delete(output->stage_path);
    g_free(output->stage_path);
    g_free(output->path);
    g_free(output->buffer);
}

struct outputs *outputs_open(const struct options *options, const GPtrArray *paths, bool is_staged,
                             GError **error)
{
    g_autoptr(Outputs) outputs = g_new0(struct outputs, 1);

    outputs->options = options;
    outputs->files = g_array_new(false, false, sizeof(struct output));
    g_array_set_clear_func(outputs->files, clear_output);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *stage_path = is_staged ? g_strconcat(path, STAGE_EXTENSION, NULL) : NULL;
        int fd = report_file_create(is_staged ? stage_path : path, error);

        if (fd < 0)
            return NULL;

        struct output output = {fdopen(fd, "w"), options->report_formats->pdata[i],
                                g_malloc(options->write_buffer_bytes), g_strdup(path),
                                g_steal_pointer(&stage_path)};

        if (output.buffer)
            setvbuf(output.file, output.buffer, _IOFBF, options->write_buffer_bytes);
        g_array_append_val(outputs->files, output);
    }
    return g_steal_pointer(&outputs);
}

void outputs_free(struct outputs *outputs)
{
    if (!outputs)
        return;
    g_array_unref(outputs->files);
    g_free(outputs);
}

bool outputs_can_show(const struct options *options, struct findings *findings, const char *name)
{
    const struct report *report = findings_report(findings, options->format);
    enum metric metric = metric_in(report, options->output.metric);
    const struct table *table = table_for(report, options->output.table, metric);

    if (options->output.metric != METRIC_DEFAULT && !report_has_metric(report, metric))
        say("%s holds no %s.\nLeave out --metric, or record with %s.", name,
            metrics[metric].subject, metrics[metric].mode);
    else if (options->output.table && !table->is_in(report))
        say("there is no table %s, since %s has no %s.\nPick another, or %s.", table->name, name,
            table->subject, table->mode);
    else
        return true;
    return false;
}

static bool say_cannot_write(const char *name)
{
    say("cannot write %s: %s.\nThe log has everything: run allocbpf report on it.", name,
        g_strerror(errno));
    return false;
}

static bool write_one(const struct options *options, const struct output *output,
                      struct findings *findings, struct findings *old)
{
    const struct format *format = output->format;
    const struct report *report = findings_report(findings, format);
    g_autoptr(Comparison) comparison =
        old ? comparison_new(findings_report(old, format), report) : NULL;
    struct output_options how = options->output;

    how.with_warnings = output->path != NULL;
    how.samples = findings->samples;
    if (comparison)
        format->write_diff(output->file, comparison, &how);
    else
        format->write(output->file, report, &how);

    g_autofree char *caveat = format->caveat ? format->caveat(report, &how) : NULL;

    if (caveat)
        say("warning: %s", caveat);
    /* A reader such as head has all that it wanted. */
    if ((fflush(output->file) || ferror(output->file)) && errno != EPIPE)
        return say_cannot_write(output->path ? output->path : "standard output");
    if (!format->needs_samples || !sample_spool_errno(findings->samples))
        return true;
    say("the trace lacks samples or calls, since they could not be kept in %s: %s.\nSet TMPDIR to "
        "a "
        "place "
        "with room, and run allocbpf report on the log.",
        g_get_tmp_dir(), g_strerror(sample_spool_errno(findings->samples)));
    return false;
}

bool outputs_write_files(struct outputs *outputs, struct findings *findings, struct findings *old)
{
    bool is_written = true;

    for (guint i = 0; i < outputs->files->len; i++) {
        struct output *output = &g_array_index(outputs->files, struct output, i);

        if (!write_one(outputs->options, output, findings, old))
            is_written = false;
        else if (output->stage_path && !file_rename(output->stage_path, output->path))
            is_written = say_cannot_write(output->path);
        else
            g_clear_pointer(&output->stage_path, g_free);
    }
    return is_written;
}

/* On standard error too, unless a report for people has just said it to the same place. */
static void say_verdict(const struct options *options, const struct report *report)
{
    struct stat out, err;
    bool is_said = options->format == &text_format && !fstat(STDOUT_FILENO, &out) &&
                   !fstat(STDERR_FILENO, &err) && out.st_dev == err.st_dev &&
                   out.st_ino == err.st_ino;
    g_autofree char *verdict = text_verdict(report);

    if (!is_said)
        say("%s", verdict);
}

enum exit_code outputs_write(struct outputs *outputs, struct findings *findings,
                             struct findings *old)
{
    const struct options *options = outputs->options;
    const struct report *report = findings_report(findings, options->format);
    g_autoptr(Comparison) comparison =
        old ? comparison_new(findings_report(old, options->format), report) : NULL;
    const GPtrArray *warnings = comparison ? comparison->warnings : report->warnings;
    bool is_written = outputs_write_files(outputs, findings, old);

    is_written &= write_one(options, &(struct output){stdout, options->format}, findings, old);
    for (guint i = 0; i < warnings->len; i++)
        say("warning: %s", (const char *)warnings->pdata[i]);
    if (report->verdict.status > LIMITS_PASSED)
        say_verdict(options, report);
    if (report->verdict.status == LIMITS_BROKEN)
        return EXIT_LIMIT_BROKEN;
    return is_written && report->verdict.status != LIMITS_UNCHECKED ? EXIT_DONE : EXIT_FAILED;
}
