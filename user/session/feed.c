#include "feed.h"

#include "log_segments.h"
#include "log_writer.h"

#include <allocbpf/units.h>
#include <glib-unix.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct piece {
    int fd;
    struct log_writer *writer;
};

struct feed {
    struct helper *helper;
    void (*on_wish)(void *context);
    void *context;
    guint wish_source;
    struct log_segments *cutter;
    struct piece *piece;
    struct event_settings settings;
    uint64_t cut_ns, dropped;
    bool has_ended;
};

static void consume_in_piece(void *piece, const struct event *event)
{
    event_emit(log_writer_sink(((struct piece *)piece)->writer), event);
}

static struct event_sink open_piece(struct feed *feed)
{
    int fd = memfd_create("piece", MFD_CLOEXEC);

    feed->piece = g_memdup2(&(struct piece){fd, log_writer_new(fd, false)}, sizeof(struct piece));
    feed->cut_ns = now_ns();
    return (struct event_sink){consume_in_piece, feed->piece};
}

static void free_piece(struct piece *piece)
{
    log_writer_free(piece->writer);
    close_if_open(piece->fd);
    g_free(piece);
}

static void send_piece(struct feed *feed, const struct piece *piece, enum helper_message_kind kind)
{
    feed->dropped += !helper_send(feed->helper, (struct helper_message){kind, now_ns()}, piece->fd);
}

static gboolean on_word(int fd, G_GNUC_UNUSED GIOCondition condition, void *pointer)
{
    struct feed *feed = pointer;

    if (recv(fd, &(char){0}, 1, MSG_DONTWAIT) == 1) {
        feed->on_wish(feed->context);
        return G_SOURCE_CONTINUE;
    }
    g_message("warning: " HELPER_NAME " has ended, so nothing more is served or pushed.");
    feed->wish_source = 0;
    return G_SOURCE_REMOVE;
}

struct feed *feed_new(struct helper *helper, void (*on_wish)(void *context), void *context)
{
    struct feed *feed = g_new0(struct feed, 1);

    *feed =
        (struct feed){helper, on_wish, context, g_unix_fd_add(helper->fd, G_IO_IN, on_word, feed)};
    feed->cutter = log_segments_new(open_piece(feed));
    return feed;
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    if (feed->has_ended)
        send_piece(feed, feed->piece, MESSAGE_LAST_PIECE);
    g_clear_handle_id(&feed->wish_source, g_source_remove);
    log_segments_free(feed->cutter);
    free_piece(feed->piece);
    helper_free(feed->helper);
    g_free(feed);
}

/* A snapshot takes as much memory as the heap does, and stays in the files. */
static void consume(void *consumer, const struct event *event)
{
    struct feed *feed = consumer;

    feed->has_ended = event->kind == EVENT_END;
    if (event->kind == EVENT_SETTINGS) {
        struct event settings = *event;

        settings.settings.modes &= ~MODE_SNAPSHOT;
        feed->settings = settings.settings;
        event_emit(log_segments_sink(feed->cutter), &settings);
    } else if (event_traits(event->kind)->mode != MODE_SNAPSHOT) {
        event_emit(log_segments_sink(feed->cutter), event);
    }
}

struct event_sink feed_sink(struct feed *feed)
{
    return (struct event_sink){consume, feed};
}

const char *feed_url(const struct feed *feed)
{
    return feed->helper->url;
}

void feed_cut(struct feed *feed, bool ends_segment)
{
    struct piece *last = feed->piece;

    log_segments_cut(feed->cutter, open_piece(feed), clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    send_piece(feed, last, ends_segment ? MESSAGE_LAST_PIECE : MESSAGE_PIECE);
    free_piece(last);
}

uint64_t feed_cut_ns(const struct feed *feed)
{
    return feed->cut_ns;
}

static void put(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

/* What is not recorded is left out, so that it is not taken for 0. */
static json_t *status_of(const struct feed *feed, const struct process_tally *tally)
{
    g_autofree char *pid = g_strdup_printf("%u", tally->pid);
    json_t *labels = json_pack("{ss ss}", "pid", pid, "process", tally->name);
    json_t *process = json_pack("{si so ss}", "pid", (int)tally->pid, "labels", labels, "runtime",
                                tally->runtime);
    mode_set modes = feed->settings.modes;

    for (int label = 0; label < HOME_LABELS; label++) {
        if (tally->home[label] && *tally->home[label])
            json_object_set_new(labels, home_label_name(label), json_string(tally->home[label]));
    }
    if (modes & (MODE_ALLOC | MODE_USDT)) {
        put(process, "bytes", tally->bytes);
        put(process, "objects", tally->objects);
    }
    if (modes & MODE_CPU)
        put(process, "cpu_ns", tally->cpu_samples * (NS_PER_S / (uint64_t)feed->settings.cpu_hz));
    if (modes_have(modes, TRAIT_GC)) {
        put(process, "gen0", tally->collections[0]);
        put(process, "gen1", tally->collections[1]);
        put(process, "gen2", tally->collections[2]);
        put(process, "pauses", tally->pauses);
        put(process, "pause_ns", tally->pause_ns);
    }
    if (tally->resident_bytes) {
        put(process, "resident", tally->resident_bytes);
        put(process, "managed", tally->managed_bytes);
    }
    if (tally->limit_bytes) {
        put(process, "limit", tally->limit_bytes);
        put(process, "used", tally->used_bytes);
    }
    return process;
}

void feed_tell(struct feed *feed, const struct census *census, uint64_t kept_moments)
{
    if (!feed_url(feed))
        return;

    json_t *processes = json_array(), *status = json_pack("{so}", "processes", processes);
    g_autoptr(GList) all = g_hash_table_get_values(census->processes);

    for (const GList *each = all; each; each = each->next)
        json_array_append_new(processes, status_of(feed, each->data));
    put(status, "count", json_array_size(processes));
    put(status, "lost", census->lost);
    put(status, "dropped", feed->dropped);
    put(status, "kept", kept_moments);
    put(status, "own_cpu_ns", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    put(status, "own_resident", (uint64_t)own_resident_bytes());
    helper_send_json(feed->helper, (struct helper_message){MESSAGE_STATUS, now_ns()}, status);
}
