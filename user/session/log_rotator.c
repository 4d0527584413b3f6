#include "log_rotator.h"

#include "files.h"
#include "log_segments.h"
#include "log_writer.h"
#include "write_queue.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_WAITING_REPORTS 2

struct segment {
    struct log_rotator *rotator;
    char *path, *stamp;
    struct new_file *file;
    int fd;
    struct log_writer *writer;
    bool has_begun, has_ended, has_said_failure;
    struct segment_reports *reports; /* or NULL */
};

struct log_rotator {
    struct rotation rotation;
    char *path;    /* which each segment's name is made from */
    GArray *names; /* struct segment_name: of that, and of the reports */
    struct reader_wait wait;
    struct segment *segment;
    atomic_bool has_failed;

    /* Only with --every. */
    struct log_segments *cutter;
    unsigned segment_count;
    GThreadPool *reporter; /* so that recording does not wait for a report */
    struct segment_store *store;
    atomic_bool is_failing; /* that has been said, and no segment has been whole since */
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
    g_free(segment->stamp);
    g_free(segment);
}
DEFINE_AUTOPTR(Segment, segment)

static struct segment *segment_open(struct log_rotator *rotator, GError **error)
{
    const struct rotation *rotation = &rotator->rotation;
    struct segment_name name = g_array_index(rotator->names, struct segment_name, 0);
    char *stamp = rotation->every_ns ? segment_stamp_now(rotator->segment_count + 1) : g_strdup("");
    g_autoptr(Segment) segment = g_new0(struct segment, 1);

    *segment = (struct segment){rotator, segment_path(name, stamp), stamp, .fd = -1};
    if (rotation->every_ns && rotation->open_reports &&
        !(segment->reports =
              rotation->open_reports(rotation->context, stamp, rotator->wait, error)))
        return NULL;
    segment->file = new_file_prepare(segment->path, rotator->wait, error);
    if (!segment->file || (segment->fd = new_file_open_log(segment->file, error)) < 0)
        return NULL;
    if (rotation->every_ns)
        flock(segment->fd, LOCK_EX | LOCK_NB); /* so that no other recording deletes it */
    segment->writer = log_writer_new(segment->fd, name.extension_length > strlen(LOG_EXTENSION));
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
    if (segment->has_begun && segment->rotator->store)
        segment_store_begin(segment->rotator->store, segment->stamp);
    return segment->has_begun;
}

static void check_written(struct segment *segment)
{
    int cause = write_queue_errno(queue_of(segment));

    if (!cause || segment->has_said_failure)
        return;
    segment->has_said_failure = true;
    segment->rotator->has_failed = true;
    if (atomic_exchange(&segment->rotator->is_failing, true))
        return;
    if (segment->rotator->store)
        g_message("cannot write %s: %s.\nSegments are cut short until there is room. Make some, or "
                  "set a lower --keep-bytes.",
                  segment->path, g_strerror(cause));
    else if (cause == ETIMEDOUT)
        g_message(
            "cannot write %s: its reader has stalled.\nThe log ends here. Name a file with -o, and "
            "read that.",
            segment->path);
    else
        g_message(
            "cannot write %s: %s.\nThe log ends here. Make room, or name another place with -o.",
            segment->path, g_strerror(cause));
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

static void report_on(void *pointer, void *context)
{
    g_autoptr(Segment) segment = pointer;
    struct log_rotator *rotator = context;

    write_queue_drain(queue_of(segment));
    check_written(segment);
    if (!segment->has_begun)
        return;

    struct segment_reports *reports =
        segment->has_ended ? g_steal_pointer(&segment->reports) : NULL;

    if (reports && !reports->close(reports, true))
        rotator->has_failed = true;
    if (!write_queue_errno(queue_of(segment)))
        rotator->is_failing = false;
    if (rotator->store)
        segment_store_finish(rotator->store, segment->stamp);
}

static GArray *names_of(const struct log_rotator *rotator)
{
    g_autofree char *lower = g_ascii_strdown(rotator->path, -1);
    bool is_compressed = g_str_has_suffix(lower, COMPRESSED_LOG_EXTENSION);
    struct segment_name log = {rotator->path,
                               strlen(is_compressed ? COMPRESSED_LOG_EXTENSION : LOG_EXTENSION)};

    return g_array_prepend_val(g_array_copy((GArray *)rotator->rotation.report_names), log);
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
    rotator->names = names_of(rotator);
    if (rotation->every_ns)
        rotator->store = segment_store_open(rotator->names, rotation->retention);
    if (!rotation->every_ns ||
        (rotator->reporter = g_thread_pool_new(report_on, rotator, 1, true, error)))
        rotator->segment = segment_open(rotator, error);
    if (!rotator->segment) {
        log_rotator_close(rotator);
        return NULL;
    }
    if (rotation->every_ns)
        rotator->cutter = log_segments_new((struct event_sink){consume, rotator->segment});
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

    segment_store_free(rotator->store);
    g_array_unref(rotator->names);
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

static struct segment *begin_next(struct log_rotator *rotator, GError **error)
{
    g_autoptr(Segment) next = segment_open(rotator, error);

    return next && segment_begin(next, error) ? g_steal_pointer(&next) : NULL;
}

/* It has no files, but the cut still frees what the last one has piled up. */
static struct segment *lost_segment(struct log_rotator *rotator)
{
    struct segment segment = {rotator, g_strdup(rotator->segment->path), .fd = -1,
                              log_writer_new(-1, false), .has_said_failure = true};

    return g_memdup2(&segment, sizeof(segment));
}

void log_rotator_cut(struct log_rotator *rotator)
{
    if (g_thread_pool_unprocessed(rotator->reporter) >= MAX_WAITING_REPORTS) {
        g_message("warning: this segment goes on, since the reports of earlier ones are not "
                  "written yet.");
        return;
    }

    int cause = write_queue_errno(queue_of(rotator->segment));
    g_autoptr(GError) error = NULL;

    if (cause == ENOSPC || cause == EDQUOT)
        segment_store_make_room(rotator->store);

    struct segment *next = begin_next(rotator, &error);

    if (!next && !cause) {
        g_message("this segment goes on: %s", error->message);
        rotator->has_failed = true;
        return;
    }
    next = next ? next : lost_segment(rotator);
    log_segments_cut(rotator->cutter, (struct event_sink){consume, next},
                     clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    g_thread_pool_push(rotator->reporter, rotator->segment, NULL);
    rotator->segment = next;
}

void log_rotator_keep(struct log_rotator *rotator, const char *cause)
{
    segment_store_keep(rotator->store, cause);
}
