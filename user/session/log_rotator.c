#include "log_rotator.h"

#include "files.h"
#include "log_segments.h"
#include "log_writer.h"
#include "write_queue.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_WAITING_REPORTS 2

struct segment {
    struct log_rotator *rotator;
    char *path;
    struct new_file *file;
    int fd;
    struct log_writer *writer;
    bool has_begun, has_ended, has_said_failure;
    struct segment_reports *reports; /* or NULL */
};

struct log_rotator {
    struct rotation rotation;
    char *path; /* which each segment's name is made from */
    struct reader_wait wait;
    struct segment *segment;
    atomic_bool has_failed;

    /* Only with --every. */
    struct log_segments *cutter;
    unsigned segment_count;
    GThreadPool *reporter; /* so that recording does not wait for a report */
    GQueue logs, reports;  /* their paths, oldest first; `reports` is the reporter's */
};

static void segment_free(struct segment *segment)
{
    if (!segment)
        return;
    if (segment->reports)
        segment->reports->close(segment->reports, false);
    log_writer_free(segment->writer);
    close_if_open(segment->fd);
    new_file_free(segment->file);
    g_free(segment->path);
    g_free(segment);
}
DEFINE_AUTOPTR(Segment, segment)

char *path_with_stamp(const char *path, size_t extension_length, const char *stamp)
{
    size_t stem = strlen(path) - extension_length;

    return g_strdup_printf("%.*s%s%s", (int)stem, path, stamp, path + stem);
}

/* The time keeps one recording's segments apart from the next one's, and both sort by name. */
static char *stamp_of_next(const struct log_rotator *rotator)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%SZ");

    return rotator->rotation.every_ns
               ? g_strdup_printf("-%s-%06u", time, rotator->segment_count + 1)
               : g_strdup("");
}

static struct segment *segment_open(struct log_rotator *rotator, GError **error)
{
    const struct rotation *rotation = &rotator->rotation;
    g_autofree char *stamp = stamp_of_next(rotator), *lower = g_ascii_strdown(rotator->path, -1);
    bool is_compressed = g_str_has_suffix(lower, COMPRESSED_LOG_EXTENSION);
    g_autoptr(Segment) segment = g_new0(struct segment, 1);

    *segment = (struct segment){rotator, .fd = -1};
    segment->path = path_with_stamp(
        rotator->path, strlen(is_compressed ? COMPRESSED_LOG_EXTENSION : LOG_EXTENSION), stamp);
    if (rotation->every_ns && rotation->open_reports &&
        !(segment->reports =
              rotation->open_reports(rotation->context, stamp, rotator->wait, error)))
        return NULL;
    segment->file = new_file_prepare(segment->path, rotator->wait, error);
    if (!segment->file || (segment->fd = new_file_open_log(segment->file, error)) < 0)
        return NULL;
    segment->writer = log_writer_new(segment->fd, is_compressed);
    rotator->segment_count++;
    return g_steal_pointer(&segment);
}

static struct write_queue *queue_of(const struct segment *segment)
{
    return log_writer_queue(segment->writer);
}

static bool segment_begin(struct segment *segment, GError **error)
{
    segment->has_begun = new_file_commit(segment->file, error);
    if (segment->has_begun)
        write_queue_go_ahead(queue_of(segment), segment->rotator->wait.is_stopping);
    return segment->has_begun;
}

static void check_written(struct segment *segment)
{
    int cause = write_queue_errno(queue_of(segment));

    if (!cause || segment->has_said_failure)
        return;
    if (cause == ETIMEDOUT)
        g_message(
            "cannot write %s: its reader has stalled.\nThe log ends here. Name a file with -o, and "
            "read that.",
            segment->path);
    else
        g_message(
            "cannot write %s: %s.\nThe log ends here. Make room, or name another place with -o.",
            segment->path, g_strerror(cause));
    segment->has_said_failure = true;
    segment->rotator->has_failed = true;
}

static void consume(void *consumer, const struct event *event)
{
    struct segment *segment = consumer;

    event_emit(log_writer_sink(segment->writer), event);
    if (segment->reports)
        event_emit(segment->reports->sink, event);
    segment->has_ended = event->kind == EVENT_END;
    if (event->kind == EVENT_SETTINGS || event->kind == EVENT_PROGRESS)
        check_written(segment);
}

/* Only files that this recording has made are ever deleted. */
static void keep_newest(const struct log_rotator *rotator, GQueue *paths, const char *path,
                        guint files_of_a_segment)
{
    if (!rotator->rotation.keep)
        return;
    g_queue_push_tail(paths, g_strdup(path));
    if (paths->length <= (uint64_t)rotator->rotation.keep * files_of_a_segment)
        return;

    g_autofree char *oldest = g_queue_pop_head(paths);

    file_delete(oldest);
}

static void report_on(void *pointer, void *context)
{
    g_autoptr(Segment) segment = pointer;
    struct log_rotator *rotator = context;

    write_queue_drain(queue_of(segment));
    check_written(segment);
    if (!segment->reports || !segment->has_ended || !segment->has_begun)
        return;

    struct segment_reports *reports = g_steal_pointer(&segment->reports);
    g_autoptr(GPtrArray) paths = g_ptr_array_ref(reports->paths);

    if (!reports->close(reports, true))
        rotator->has_failed = true;
    for (guint i = 0; i < paths->len; i++)
        keep_newest(rotator, &rotator->reports, paths->pdata[i], paths->len);
}

struct log_rotator *log_rotator_open(const struct rotation *rotation, pid_t pid,
                                     struct reader_wait wait, GError **error)
{
    struct log_rotator *rotator = g_new0(struct log_rotator, 1);

    rotator->rotation = *rotation;
    rotator->wait = wait;
    if (rotation->path || !pid)
        rotator->path = g_strdup(rotation->path ? rotation->path : "allocbpf" LOG_EXTENSION);
    else
        rotator->path = g_strdup_printf("allocbpf-%d" LOG_EXTENSION, pid);
    if (!rotation->every_ns ||
        (rotator->reporter = g_thread_pool_new(report_on, rotator, 1, true, error)))
        rotator->segment = segment_open(rotator, error);
    if (!rotator->segment) {
        log_rotator_close(rotator);
        return NULL;
    }
    if (rotation->every_ns)
        rotator->cutter = log_segments_new((struct event_sink){consume, rotator->segment});
    keep_newest(rotator, &rotator->logs, rotator->segment->path, 1);
    return rotator;
}

bool log_rotator_close(struct log_rotator *rotator)
{
    if (!rotator)
        return true;
    if (rotator->reporter)
        g_thread_pool_free(rotator->reporter, false, true);
    if (rotator->segment)
        report_on(rotator->segment, rotator);

    bool is_written = !rotator->has_failed;

    g_queue_clear_full(&rotator->logs, g_free);
    g_queue_clear_full(&rotator->reports, g_free);
    log_segments_free(rotator->cutter);
    g_free(rotator->path);
    g_free(rotator);
    return is_written;
}

struct event_sink log_rotator_sink(struct log_rotator *rotator)
{
    return rotator->cutter ? log_segments_sink(rotator->cutter)
                           : (struct event_sink){consume, rotator->segment};
}

bool log_rotator_begin(struct log_rotator *rotator, bool may_replace)
{
    g_autoptr(GError) error = NULL;

    if (!rotator->has_failed && !rotator->segment->has_begun &&
        (may_replace || !new_file_would_replace(rotator->segment->file)) &&
        !segment_begin(rotator->segment, &error)) {
        g_message("%s", error->message);
        rotator->has_failed = true;
    }
    return rotator->segment->has_begun;
}

const char *log_rotator_path(const struct log_rotator *rotator)
{
    return rotator->segment->path;
}

bool log_rotator_has_failed(const struct log_rotator *rotator)
{
    return rotator->has_failed;
}

void log_rotator_cut(struct log_rotator *rotator)
{
    if (g_thread_pool_unprocessed(rotator->reporter) >= MAX_WAITING_REPORTS) {
        g_message("warning: this segment goes on, since the reports of earlier ones are not "
                  "written yet.");
        return;
    }

    g_autoptr(GError) error = NULL;
    struct segment *next = segment_open(rotator, &error);

    if (!next || !segment_begin(next, &error)) {
        segment_free(next);
        g_message("this segment goes on: %s", error->message);
        rotator->has_failed = true;
        return;
    }
    log_segments_cut(rotator->cutter, (struct event_sink){consume, next},
                     clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    g_thread_pool_push(rotator->reporter, rotator->segment, NULL);
    rotator->segment = next;
    keep_newest(rotator, &rotator->logs, next->path, 1);
}
