#include "journal.h"

#include "files.h"
#include "log_pieces.h"
#include "log_writer.h"
#include "messages.h"
#include "outputs.h"

#include <allocbpf/units.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct piece Piece;

struct piece {
    struct journal *journal;
    char *path;
    int fd;
    struct log_writer *writer;
    bool has_ended;

    /* Only with --every. */
    GPtrArray *report_paths;
    struct outputs *outputs;
    struct findings *findings; /* NULL if there are no reports */
};

struct journal {
    const struct options *options;
    char *path; /* which each piece's name is made from */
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
    piece->outputs = outputs_open(options, piece->report_paths, true, error);
    if (!piece->outputs || (piece->fd = log_file_create(piece->path, error)) < 0)
        return NULL;
    piece->writer = log_writer_new(piece->fd, is_compressed);
    piece->findings = piece->report_paths->len ? findings_new(options, &journal->rules) : NULL;
    journal->piece_count++;
    return g_steal_pointer(&piece);
}

static void consume(void *consumer, const struct event *event)
{
    struct piece *piece = consumer;
    bool was_writable = !log_writer_errno(piece->writer);

    event_emit(log_writer_sink(piece->writer), event);
    if (piece->findings)
        event_emit(findings_sink(piece->findings), event);
    piece->has_ended = event->kind == EVENT_END;
    if (was_writable && log_writer_errno(piece->writer)) {
        say("cannot write %s: %s.\nThe log ends here. Make room, or name another place with -o.",
            piece->path, g_strerror(log_writer_errno(piece->writer)));
        piece->journal->has_failed = true;
    }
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

    if (!piece->findings || !piece->has_ended)
        return;
    if (!outputs_write_files(piece->outputs, piece->findings, NULL))
        journal->has_failed = true;
    for (guint i = 0; i < piece->report_paths->len; i++)
        keep_newest(journal, &journal->reports, piece->report_paths->pdata[i],
                    piece->report_paths->len);
}

struct journal *journal_open(const struct options *options, pid_t pid, GError **error)
{
    struct journal *journal = g_new0(struct journal, 1);

    journal->options = options;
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
    g_autoptr(GError) error = NULL;
    struct piece *next = piece_open(journal, &error);

    if (!next) {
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
