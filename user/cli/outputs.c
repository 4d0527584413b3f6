#include "outputs.h"

#include "messages.h"
#include "sample_spool.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct outputs {
    const struct options *options;
    bool keeps_old_files;
    GPtrArray *files; /* struct new_file, each with the format at its place in the options */
};

struct results *results_new(const struct options *options, const struct rules *rules)
{
    struct results *results = results_empty(rules);

    results_expect(results, options->format);
    for (guint i = 0; i < options->report_formats->len; i++)
        results_expect(results, options->report_formats->pdata[i]);
    return results;
}

struct outputs *outputs_open(const struct options *options, const GPtrArray *paths,
                             struct reader_wait wait, GError **error)
{
    g_autoptr(Outputs) outputs = g_new0(struct outputs, 1);

    outputs->options = options;
    outputs->files = g_ptr_array_new_with_free_func((GDestroyNotify)new_file_free);
    for (guint i = 0; i < paths->len; i++) {
        struct new_file *file = new_file_prepare(paths->pdata[i], wait, error);

        if (!file)
            return NULL;
        g_ptr_array_add(outputs->files, file);
    }
    return g_steal_pointer(&outputs);
}

void outputs_free(struct outputs *outputs)
{
    if (!outputs)
        return;
    g_ptr_array_unref(outputs->files);
    g_free(outputs);
}

void outputs_keep_old_files(struct outputs *outputs)
{
    outputs->keeps_old_files = true;
}

bool outputs_can_show(const struct options *options, struct results *results, const char *name)
{
    const struct report *report = results_report(results, options->format);
    struct lack lack;

    if (!report_lacks(report, options->output.metric, options->output.table, &lack))
        return true;
    if (lack.table)
        say("there is no table %s, since %s has no %s.\nPick another, or %s.", lack.table, name,
            lack.subject, lack.advice);
    else
        say("%s holds no %s.\nLeave out --metric, or %s.", name, lack.subject, lack.advice);
    return false;
}

static bool say_cannot_write(const char *name)
{
    say("cannot write %s: %s.\nThe log has everything: run allocbpf report on it.", name,
        g_strerror(errno));
    return false;
}

struct output {
    FILE *file;
    const struct format *format;
    const char *path; /* NULL for standard output */
};

static bool write_one(const struct options *options, const struct output *output,
                      struct results *results, struct results *old)
{
    const struct format *format = output->format;
    g_autoptr(Report) diff = old ? results_diff(old, results, format, &options->output) : NULL;
    const struct report *report = diff ? diff : results_report(results, format);
    struct output_options how = options->output;

    how.with_warnings = output->path != NULL;
    how.samples = results->samples;
    format->write(output->file, report, &how);

    g_autofree char *caveat = format->caveat ? format->caveat(report, &how) : NULL;

    if (caveat)
        say("warning: %s", caveat);
    /* A reader such as head has all that it wanted. */
    if ((fflush(output->file) || ferror(output->file)) && errno != EPIPE)
        return say_cannot_write(output->path ? output->path : "standard output");
    if (!format->needs_samples || !sample_spool_errno(results->samples))
        return true;
    say("the trace lacks samples or calls, since they could not be kept in %s: %s.\nSet TMPDIR to "
        "a place with room, and run allocbpf report on the log.",
        g_get_tmp_dir(), g_strerror(sample_spool_errno(results->samples)));
    return false;
}

/* A window's id or a USDT probe's type is whatever the program passed, even a customer's name. */
static bool holds_programs_strings(const struct results *results)
{
    const struct event_settings *settings = results ? &results->profile->recording.settings : NULL;

    return settings && (settings->modes & MODE_WINDOW || settings->modes & MODE_USDT);
}

static bool write_file(const struct options *options, struct new_file *file,
                       const struct format *format, struct results *results, struct results *old)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *buffer = g_malloc(options->write_buffer_bytes);
    int fd =
        new_file_open_report(file,
                             options->config.shows_strings || holds_programs_strings(results) ||
                                 holds_programs_strings(old),
                             &error);

    if (fd < 0) {
        say_error(NULL, error);
        return false;
    }

    struct output output = {fdopen(fd, "w"), format, new_file_path(file)};

    if (buffer)
        setvbuf(output.file, buffer, _IOFBF, options->write_buffer_bytes);

    /* Some file systems tell that they are full only now. */
    bool is_written =
        write_one(options, &output, results, old) &&
        (!new_file_would_replace(file) || !fsync(fd) || say_cannot_write(output.path));

    fclose(output.file);
    return is_written;
}

static bool is_left_alone(const struct outputs *outputs, const struct new_file *file)
{
    return outputs->keeps_old_files && new_file_would_replace(file);
}

bool outputs_write_files(struct outputs *outputs, struct results *results, struct results *old)
{
    const struct options *options = outputs->options;
    g_autoptr(GPtrArray) written = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    bool are_all_whole = true;

    for (guint i = 0; i < outputs->files->len; i++) {
        struct new_file *file = outputs->files->pdata[i];

        if (is_left_alone(outputs, file))
            continue;
        if (write_file(options, file, options->report_formats->pdata[i], results, old))
            g_ptr_array_add(written, file);
        else
            are_all_whole = false;
    }
    /* So that a set of reports is never part old and part new. */
    outputs->keeps_old_files |= !are_all_whole;
    for (guint i = 0; i < written->len && !error; i++) {
        if (!is_left_alone(outputs, written->pdata[i]) &&
            !new_file_commit(written->pdata[i], &error))
            say_error(NULL, error);
    }
    g_ptr_array_set_size(outputs->files, 0);
    return are_all_whole && !error;
}

/* On standard error too, unless a report for people has just said it to the same place. */
static void say_verdict(const struct options *options, const struct report *report)
{
    struct stat out, err;
    bool is_said = options->format == &text_format && !fstat(STDOUT_FILENO, &out) &&
                   !fstat(STDERR_FILENO, &err) && out.st_dev == err.st_dev &&
                   out.st_ino == err.st_ino;

    if (!is_said)
        say("%s", report->verdict.text);
}

enum exit_code outputs_write(struct outputs *outputs, struct results *results, struct results *old)
{
    const struct options *options = outputs->options;
    g_autoptr(Report) diff =
        old ? results_diff(old, results, options->format, &options->output) : NULL;
    const struct report *report = diff ? diff : results_report(results, options->format);
    const GPtrArray *warnings = report->warnings;
    bool is_written = outputs_write_files(outputs, results, old);

    is_written &= write_one(options, &(struct output){stdout, options->format}, results, old);
    for (guint i = 0; i < warnings->len; i++)
        say("warning: %s", (const char *)warnings->pdata[i]);
    if (report->verdict.status > LIMITS_PASSED)
        say_verdict(options, report);
    if (report->verdict.status == LIMITS_BROKEN)
        return EXIT_LIMIT_BROKEN;
    return is_written && report->verdict.status != LIMITS_UNCHECKED ? EXIT_DONE : EXIT_FAILED;
}
