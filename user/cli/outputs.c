#include "outputs.h"

#include "messages.h"
#include "spawn.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_MODE 0600 /* a log tells much about a program */
#define REPORT_MODE 0666

struct outputs {
    const struct options *options;
    GPtrArray *files; /* a FILE for each of the options' paths */
};

static int fail_to_write(const char *path, GError **error)
{
    fail(error, ERROR_FAILED, "cannot write %s: %s.\nName a file in a writable directory with -o.",
         path, g_strerror(errno));
    return -1;
}

/* A file is always made anew, never opened and emptied: as root, that could be any file that the
 * name is a link to. A pipe or a device is written as it is. */
static int create_file(const char *path, mode_t mode, const char *old_path, GError **error)
{
    struct stat status;
    struct caller caller;
    int fd;

    if (!lstat(path, &status)) {
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
            fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
            return fd < 0 ? fail_to_write(path, error) : fd;
        }
        if (old_path ? rename(path, old_path) : unlink(path))
            return fail_to_write(old_path && errno == EISDIR ? old_path : path, error);
    }
    fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
    if (fd < 0)
        return fail_to_write(path, error);
    if (caller_of_sudo(&caller) && fchown(fd, caller.uid, caller.gid))
        say("warning: %s stays root's: %s.", path, g_strerror(errno));
    return fd;
}

int log_file_create(const char *path, GError **error)
{
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);

    return create_file(path, LOG_MODE, old_path, error);
}

static void close_file(void *file)
{
    fclose(file);
}

struct outputs *outputs_open(const struct options *options, GError **error)
{
    g_autoptr(Outputs) outputs = g_new0(struct outputs, 1);

    outputs->options = options;
    outputs->files = g_ptr_array_new_with_free_func(close_file);
    for (guint i = 0; i < options->report_paths->len; i++) {
        int fd = create_file(options->report_paths->pdata[i], REPORT_MODE, NULL, error);

        if (fd < 0)
            return NULL;
        g_ptr_array_add(outputs->files, fdopen(fd, "w"));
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

static bool write_report(FILE *file, const char *name, const struct format *format,
                         const struct report *report, const struct output_options *options)
{
    format->write(file, report, options);
    /* A reader such as head has all that it wanted. */
    if ((!fflush(file) && !ferror(file)) || errno == EPIPE)
        return true;
    say("cannot write %s: %s.\nThe log has everything: run allocbpf report on it.", name,
        g_strerror(errno));
    return false;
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

enum exit_code outputs_write(struct outputs *outputs, struct profile *profile)
{
    const struct options *options = outputs->options;
    g_autoptr(Report) report = report_new(profile);
    struct output_options for_files = options->output;
    bool is_written = true;

    if (!report_has_metric(report, options->output.metric)) {
        say("the log holds no %s.\nLeave out --metric, or record with %s.",
            options->output.metric == METRIC_CPU ? "CPU samples" : "allocations",
            options->output.metric == METRIC_CPU ? "--stat" : "--alloc");
        return EXIT_FAILED;
    }
    for_files.with_warnings = true;
    for (guint i = 0; i < outputs->files->len; i++) {
        const char *path = options->report_paths->pdata[i];

        is_written &=
            write_report(outputs->files->pdata[i], path, format_of_path(path), report, &for_files);
    }
    is_written &=
        write_report(stdout, "standard output", options->format, report, &options->output);
    for (guint i = 0; i < report->warnings->len; i++)
        say("warning: %s", (const char *)report->warnings->pdata[i]);
    if (report->verdict.status > LIMITS_PASSED)
        say_verdict(options, report);
    if (report->verdict.status == LIMITS_BROKEN)
        return EXIT_LIMIT_BROKEN;
    return is_written && report->verdict.status != LIMITS_UNCHECKED ? EXIT_DONE : EXIT_FAILED;
}
