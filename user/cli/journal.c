#include "journal.h"

#include "files.h"
#include "log_output.h"
#include "log_pieces.h"
#include "log_writer.h"
#include "messages.h"
#include "outputs.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_WAITING_REPORTS 2

typedef struct piece Piece;

struct piece {
    struct journal *journal;
    char *path;
    struct new_file *file;
    int fd;
    struct log_writer *writer;
    bool has_begun, has_ended, has_said_failure;

    /* Only with --every. */
    GPtrArray *report_paths;
    struct outputs *outputs;
    struct findings *findings; /* NULL if there are no reports */
};

struct journal {
    const struct options *options;
    char *path; /* which each piece's name is made from */
    struct reader_wait wait;
    struct piece *piece;
    atomic_bool has_failed;

    /* Only with --every. */
    struct log_pieces *cutter;
    unsigned piece_count;
    struct rules rules;    /* without the limits, which are on the whole recording */
    GThreadPool *reporter; /* so that recording does not wait for a report */
    GQueue logs, reports;  /* their paths, oldest first; `reports` is the reporter's */
};

static void piece_free(struct piece *piece)
{
    if (!piece)
        return;
    findings_free(piece->findings);
    outputs_free(piece->outputs);
    g_ptr_array_unref(piece->report_paths);
    log_writer_free(piece->writer);
    if (piece->fd >= 0)
        close(piece->fd);
    new_file_free(piece->file);
    g_free(piece->path);
    g_free(piece);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Piece, piece_free)

static char *with_stamp(const char *path, size_t extension_length, const char *stamp)
{
    size_t stem = strlen(path) - extension_length;

    return g_strdup_printf("%.*s%s%s", (int)stem, path, stamp, path + stem);
}

/* The time keeps one recording's pieces apart from the next one's, and both sort by name. */
static char *stamp_of_next(const struct journal *journal)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%SZ");

    return journal->options->every_ns ? g_strdup_printf("-%s-%06u", time, journal->piece_count + 1)
                                      : g_strdup("");
}

static struct piece *piece_open(struct journal *journal, GError **error)
{
    const struct options *options = journal->options;
    bool is_compressed = path_has_extension(journal->path, COMPRESSED_LOG_EXTENSION);
    g_autofree char *stamp = stamp_of_next(journal);
    g_autoptr(Piece) piece = g_new0(struct piece, 1);

    *piece =
        (struct piece){journal, .fd = -1, .report_paths = g_ptr_array_new_with_free_func(g_free)};
    piece->path = with_stamp(
        journal->path, strlen(is_compressed ? COMPRESSED_LOG_EXTENSION : LOG_EXTENSION), stamp);
    for (guint i = 0; options->every_ns && i < options->report_paths->len; i++) {
        const char *path = options->report_paths->pdata[i];

        g_ptr_array_add(piece->report_paths,
                        with_stamp(path, format_extension_length(path), stamp));
    }
    piece->outputs = outputs_open(options, piece->report_paths, journal->wait, error);
    piece->file = piece->outputs ? new_file_prepare(piece->path, journal->wait, error) : NULL;
    if (!piece->file || (piece->fd = new_file_open_log(piece->file, error)) < 0)
        return NULL;
    piece->writer = log_writer_new(piece->fd, is_compressed);
    piece->findings = piece->report_paths->len ? findings_new(options, &journal->rules) : NULL;
    journal->piece_count++;
    return g_steal_pointer(&piece);
}

static struct write_queue *queue_of(const struct piece *piece)
{
    return log_output_queue(log_writer_output(piece->writer));
}

static bool piece_begin(struct piece *piece, GError **error)
{
    piece->has_begun = new_file_commit(piece->file, error);
    if (piece->has_begun)
        write_queue_go_ahead(queue_of(piece), piece->journal->wait.is_stopping);
    return piece->has_begun;
}

static void check_written(struct piece *piece)
{
    int cause = write_queue_errno(queue_of(piece));

    if (!cause || piece->has_said_failure)
        return;
    if (cause == ETIMEDOUT)
        say("cannot write %s: its reader has stalled.\nThe log ends here. Name a file with -o, and "
            "read that.",
            piece->path);
    else
        say("cannot write %s: %s.\nThe log ends here. Make room, or name another place with -o.",
            piece->path, g_strerror(cause));
    piece->has_said_failure = piece->journal->has_failed = true;
}

static void consume(void *consumer, const struct event *event)
{
    struct piece *piece = consumer;

    event_emit(log_writer_sink(piece->writer), event);
    if (piece->findings)
        event_emit(findings_sink(piece->findings), event);
    piece->has_ended = event->kind == EVENT_END;
    if (event->kind == EVENT_SETTINGS || event->kind == EVENT_PROGRESS)
        check_written(piece);
}

/* Only files that this recording has made are ever deleted. */
static void keep_newest(const struct journal *journal, GQueue *paths, const char *path,
                        guint files_of_a_piece)
{
    if (!journal->options->keep)
        return;
    g_queue_push_tail(paths, g_strdup(path));
    if (paths->length <= (uint64_t)journal->options->keep * files_of_a_piece)
        return;

    g_autofree char *oldest = g_queue_pop_head(paths);

    file_delete(oldest);
}

static void report_on(void *pointer, void *context)
{
    g_autoptr(Piece) piece = pointer;
    struct journal *journal = context;

    write_queue_drain(queue_of(piece));
    check_written(piece);
    if (!piece->findings || !piece->has_ended || !piece->has_begun)
        return;
    if (!outputs_write_files(piece->outputs, piece->findings, NULL))
        journal->has_failed = true;
    for (guint i = 0; i < piece->report_paths->len; i++)
        keep_newest(journal, &journal->reports, piece->report_paths->pdata[i],
                    piece->report_paths->len);
}

struct journal *journal_open(const struct options *options, pid_t pid, struct reader_wait wait,
                             GError **error)
{
    struct journal *journal = g_new0(struct journal, 1);

    journal->options = options;
    journal->wait = wait;
    journal->rules.ignored = options->rules.ignored;
    if (options->log_path || !pid)
        journal->path = g_strdup(options->log_path ? options->log_path : "allocbpf" LOG_EXTENSION);
    else
        journal->path = g_strdup_printf("allocbpf-%d" LOG_EXTENSION, pid);
    if (!options->every_ns ||
        (journal->reporter = g_thread_pool_new(report_on, journal, 1, true, error)))
        journal->piece = piece_open(journal, error);
    if (!journal->piece) {
        journal_close(journal);
        return NULL;
    }
    if (options->every_ns)
        journal->cutter = log_pieces_new((struct event_sink){consume, journal->piece});
    keep_newest(journal, &journal->logs, journal->piece->path, 1);
    return journal;
}

bool journal_close(struct journal *journal)
{
    if (!journal)
        return true;
    if (journal->reporter)
        g_thread_pool_free(journal->reporter, false, true);
    if (journal->piece)
        report_on(journal->piece, journal);

    bool is_written = !journal->has_failed;

    g_queue_clear_full(&journal->logs, g_free);
    g_queue_clear_full(&journal->reports, g_free);
    log_pieces_free(journal->cutter);
    g_free(journal->path);
    g_free(journal);
    return is_written;
}

struct event_sink journal_sink(struct journal *journal)
{
    return journal->cutter ? log_pieces_sink(journal->cutter)
                           : (struct event_sink){consume, journal->piece};
}

bool journal_begin(struct journal *journal)
{
    g_autoptr(GError) error = NULL;

    if (!journal->has_failed && !journal->piece->has_begun &&
        !piece_begin(journal->piece, &error)) {
        say_error(NULL, error);
        journal->has_failed = true;
    }
    return journal->piece->has_begun;
}

bool journal_would_replace(const struct journal *journal)
{
    return new_file_would_replace(journal->piece->file) && !journal->piece->has_begun;
}

const char *journal_path(const struct journal *journal)
{
    return journal->piece->path;
}

bool journal_has_failed(const struct journal *journal)
{
    return journal->has_failed;
}

void journal_cut(struct journal *journal)
{
    if (g_thread_pool_unprocessed(journal->reporter) >= MAX_WAITING_REPORTS) {
        say("warning: this piece goes on, since the reports of earlier ones are not written yet.");
        return;
    }

    g_autoptr(GError) error = NULL;
    struct piece *next = piece_open(journal, &error);

    if (!next || !piece_begin(next, &error)) {
        piece_free(next);
        say_error("this piece goes on", error);
        journal->has_failed = true;
        return;
    }
    log_pieces_cut(journal->cutter, (struct event_sink){consume, next},
                   clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    g_thread_pool_push(journal->reporter, journal->piece, NULL);
    journal->piece = next;
    keep_newest(journal, &journal->logs, next->path, 1);
}
