#include "log_rotator.h"

#include "files.h"
#include "log_output.h"
#include "log_segments.h"
#include "log_writer.h"
#include "messages.h"
#include "outputs.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_WAITING_REPORTS 2

typedef struct segment Segment;

struct segment {
    struct log_rotator *log_rotator;
    char *path;
    struct new_file *file;
    int fd;
    struct log_writer *writer;
    bool has_begun, has_ended, has_said_failure;

    /* Only with --every. */
    GPtrArray *report_paths;
    struct outputs *outputs;
    struct results *results; /* NULL if there are no reports */
};

struct log_rotator {
    const struct options *options;
    char *path; /* which each segment's name is made from */
    struct reader_wait wait;
    struct segment *segment;
    atomic_bool has_failed;

    /* Only with --every. */
    struct log_segments *cutter;
    unsigned segment_count;
    struct rules rules;    /* without the limits, which are on the whole recording */
    GThreadPool *reporter; /* so that recording does not wait for a report */
    GQueue logs, reports;  /* their paths, oldest first; `reports` is the reporter's */
};

static void segment_free(struct segment *segment)
{
    if (!segment)
        return;
    results_free(segment->results);
    outputs_free(segment->outputs);
    g_ptr_array_unref(segment->report_paths);
    log_writer_free(segment->writer);
    if (segment->fd >= 0)
        close(segment->fd);
    new_file_free(segment->file);
    g_free(segment->path);
    g_free(segment);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Segment, segment_free)

static char *with_stamp(const char *path, size_t extension_length, const char *stamp)
{
    size_t stem = strlen(path) - extension_length;

    return g_strdup_printf("%.*s%s%s", (int)stem, path, stamp, path + stem);
}

/* The time keeps one recording's segments apart from the next one's, and both sort by name. */
static char *stamp_of_next(const struct log_rotator *log_rotator)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%SZ");

    return log_rotator->options->every_ns
               ? g_strdup_printf("-%s-%06u", time, log_rotator->segment_count + 1)
               : g_strdup("");
}

static struct segment *segment_open(struct log_rotator *log_rotator, GError **error)
{
    const struct options *options = log_rotator->options;
    bool is_compressed = path_has_extension(log_rotator->path, COMPRESSED_LOG_EXTENSION);
    g_autofree char *stamp = stamp_of_next(log_rotator);
    g_autoptr(Segment) segment = g_new0(struct segment, 1);

    *segment = (struct segment){log_rotator, .fd = -1,
                                .report_paths = g_ptr_array_new_with_free_func(g_free)};
    segment->path = with_stamp(
        log_rotator->path, strlen(is_compressed ? COMPRESSED_LOG_EXTENSION : LOG_EXTENSION), stamp);
    for (guint i = 0; options->every_ns && i < options->report_paths->len; i++) {
        const char *path = options->report_paths->pdata[i];

        g_ptr_array_add(segment->report_paths,
                        with_stamp(path, format_extension_length(path), stamp));
    }
    segment->outputs = outputs_open(options, segment->report_paths, log_rotator->wait, error);
    segment->file =
        segment->outputs ? new_file_prepare(segment->path, log_rotator->wait, error) : NULL;
    if (!segment->file || (segment->fd = new_file_open_log(segment->file, error)) < 0)
        return NULL;
    segment->writer = log_writer_new(segment->fd, is_compressed);
    segment->results =
        segment->report_paths->len ? results_new(options, &log_rotator->rules) : NULL;
    log_rotator->segment_count++;
    return g_steal_pointer(&segment);
}

static struct write_queue *queue_of(const struct segment *segment)
{
    return log_output_queue(log_writer_output(segment->writer));
}

static bool segment_begin(struct segment *segment, GError **error)
{
    segment->has_begun = new_file_commit(segment->file, error);
    if (segment->has_begun)
        write_queue_go_ahead(queue_of(segment), segment->log_rotator->wait.is_stopping);
    return segment->has_begun;
}

static void check_written(struct segment *segment)
{
    int cause = write_queue_errno(queue_of(segment));

    if (!cause || segment->has_said_failure)
        return;
    if (cause == ETIMEDOUT)
        say("cannot write %s: its reader has stalled.\nThe log ends here. Name a file with -o, and "
            "read that.",
            segment->path);
    else
        say("cannot write %s: %s.\nThe log ends here. Make room, or name another place with -o.",
            segment->path, g_strerror(cause));
    segment->has_said_failure = segment->log_rotator->has_failed = true;
}

static void consume(void *consumer, const struct event *event)
{
    struct segment *segment = consumer;

    event_emit(log_writer_sink(segment->writer), event);
    if (segment->results)
        event_emit(results_sink(segment->results), event);
    segment->has_ended = event->kind == EVENT_END;
    if (event->kind == EVENT_SETTINGS || event->kind == EVENT_PROGRESS)
        check_written(segment);
}

/* Only files that this recording has made are ever deleted. */
static void keep_newest(const struct log_rotator *log_rotator, GQueue *paths, const char *path,
                        guint files_of_a_segment)
{
    if (!log_rotator->options->keep)
        return;
    g_queue_push_tail(paths, g_strdup(path));
    if (paths->length <= (uint64_t)log_rotator->options->keep * files_of_a_segment)
        return;

    g_autofree char *oldest = g_queue_pop_head(paths);

    file_delete(oldest);
}

static void report_on(void *pointer, void *context)
{
    g_autoptr(Segment) segment = pointer;
    struct log_rotator *log_rotator = context;

    write_queue_drain(queue_of(segment));
    check_written(segment);
    if (!segment->results || !segment->has_ended || !segment->has_begun)
        return;
    if (!outputs_write_files(segment->outputs, segment->results, NULL))
        log_rotator->has_failed = true;
    for (guint i = 0; i < segment->report_paths->len; i++)
        keep_newest(log_rotator, &log_rotator->reports, segment->report_paths->pdata[i],
                    segment->report_paths->len);
}

struct log_rotator *log_rotator_open(const struct options *options, pid_t pid,
                                     struct reader_wait wait, GError **error)
{
    struct log_rotator *log_rotator = g_new0(struct log_rotator, 1);

    log_rotator->options = options;
    log_rotator->wait = wait;
    log_rotator->rules.ignored = options->rules.ignored;
    if (options->log_path || !pid)
        log_rotator->path =
            g_strdup(options->log_path ? options->log_path : "allocbpf" LOG_EXTENSION);
    else
        log_rotator->path = g_strdup_printf("allocbpf-%d" LOG_EXTENSION, pid);
    if (!options->every_ns ||
        (log_rotator->reporter = g_thread_pool_new(report_on, log_rotator, 1, true, error)))
        log_rotator->segment = segment_open(log_rotator, error);
    if (!log_rotator->segment) {
        log_rotator_close(log_rotator);
        return NULL;
    }
    if (options->every_ns)
        log_rotator->cutter = log_segments_new((struct event_sink){consume, log_rotator->segment});
    keep_newest(log_rotator, &log_rotator->logs, log_rotator->segment->path, 1);
    return log_rotator;
}

bool log_rotator_close(struct log_rotator *log_rotator)
{
    if (!log_rotator)
        return true;
    if (log_rotator->reporter)
        g_thread_pool_free(log_rotator->reporter, false, true);
    if (log_rotator->segment)
        report_on(log_rotator->segment, log_rotator);

    bool is_written = !log_rotator->has_failed;

    g_queue_clear_full(&log_rotator->logs, g_free);
    g_queue_clear_full(&log_rotator->reports, g_free);
    log_segments_free(log_rotator->cutter);
    g_free(log_rotator->path);
    g_free(log_rotator);
    return is_written;
}

struct event_sink log_rotator_sink(struct log_rotator *log_rotator)
{
    return log_rotator->cutter ? log_segments_sink(log_rotator->cutter)
                               : (struct event_sink){consume, log_rotator->segment};
}

bool log_rotator_begin(struct log_rotator *log_rotator)
{
    g_autoptr(GError) error = NULL;

    if (!log_rotator->has_failed && !log_rotator->segment->has_begun &&
        !segment_begin(log_rotator->segment, &error)) {
        say_error(NULL, error);
        log_rotator->has_failed = true;
    }
    return log_rotator->segment->has_begun;
}

bool log_rotator_would_replace(const struct log_rotator *log_rotator)
{
    return new_file_would_replace(log_rotator->segment->file) && !log_rotator->segment->has_begun;
}

const char *log_rotator_path(const struct log_rotator *log_rotator)
{
    return log_rotator->segment->path;
}

bool log_rotator_has_failed(const struct log_rotator *log_rotator)
{
    return log_rotator->has_failed;
}

void log_rotator_cut(struct log_rotator *log_rotator)
{
    if (g_thread_pool_unprocessed(log_rotator->reporter) >= MAX_WAITING_REPORTS) {
        say("warning: this piece goes on, since the reports of earlier ones are not written yet.");
        return;
    }

    g_autoptr(GError) error = NULL;
    struct segment *next = segment_open(log_rotator, &error);

    if (!next || !segment_begin(next, &error)) {
        segment_free(next);
        say_error("this piece goes on", error);
        log_rotator->has_failed = true;
        return;
    }
    log_segments_cut(log_rotator->cutter, (struct event_sink){consume, next},
                     clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    g_thread_pool_push(log_rotator->reporter, log_rotator->segment, NULL);
    log_rotator->segment = next;
    keep_newest(log_rotator, &log_rotator->logs, next->path, 1);
}
