/* Windows from the program's own start and stop events. They come about 100 ms late, so every
 * object waits until its thread's events have had their turn. */
#include "event_activities.h"
#include "name_match.h"
#include "window_feed.h"
#include "window_merge.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <glib-unix.h>
#include <inttypes.h>

/* A stream with nothing to say does not say so. Ticks are counted, since after a pause of the whole
 * machine the clock would not tell how long the runtime has had to speak. */
#define SILENT_TICKS 10

struct event_feed {
    struct window_feed feed;
    struct event_stream *stream;
    struct event_activities *activities; /* NULL unless windows follow their work */
    struct window_merge *merge;
    struct mark_overhead *overhead;
    guint read_source;
    unsigned silent_ticks;
    uint64_t silent_since_ns, heard_until_ns;
    uint64_t disarmed_ns;
};

/* What is left of `name` without `suffix`, as a number for mark.kind; 0 if it does not end so. */
static uint32_t kind_of(const char *name, const char *suffix)
{
    uint32_t hash = 5381;

    if (!g_str_has_suffix(name, suffix))
        return 0;
    for (size_t i = strlen(name) - strlen(suffix); i--;)
        hash = hash * 33 + (uint8_t)name[i];
    return hash | 1U << 31;
}

static uint32_t kind_as(const char *name, const char *given_name, const char *suffix)
{
    return given_name ? names_are_same(name, given_name) : kind_of(name, suffix);
}

static void consume_event(void *consumer, const struct program_event *event)
{
    struct event_feed *self = consumer;
    const struct window_source *source = &self->feed.exact->base.context->config->windows;
    uint32_t begun = kind_as(event->name, source->start, "Start");
    uint32_t kind = begun ? begun : kind_as(event->name, source->stop, "Stop");
    bool starts_activity = begun && self->activities && g_str_has_suffix(event->name, "Start") &&
                           event_activities_were_read(self->activities, event->time_ns);

    /* Those that come while the stream is being opened are from before the recording. */
    if (kind && self->merge && event->time_ns < self->disarmed_ns)
        window_merge_add_mark(self->merge, &(struct mark){event->time_ns, event->own_tid, kind,
                                                          begun, begun ? event->argument : NULL,
                                                          starts_activity ? event->activity : 0});
}

static gboolean on_readable(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            void *context)
{
    struct event_feed *self = context;

    self->silent_ticks = 0;
    if (self->stream->ops->read(self->stream))
        return G_SOURCE_CONTINUE;
    self->read_source = 0;
    return G_SOURCE_REMOVE;
}

static void tick(struct window_feed *feed)
{
    struct event_feed *self = (struct event_feed *)feed;
    uint32_t target = feed->exact->base.target->index;
    struct bpf_test_run_opts run = {sizeof(run), .ctx_in = &target, .ctx_size_in = sizeof(target)};

    if (self->activities)
        event_activities_tick(self->activities);
    if (self->silent_ticks++ % SILENT_TICKS == 0) {
        if (self->silent_ticks > 1)
            self->heard_until_ns = self->silent_since_ns;
        self->silent_since_ns = now_ns();
    }
    bpf_prog_test_run_opts(bpf_program__fd(feed->exact->program->progs.send_sync), &run);
}

static void consume(struct window_feed *feed, const struct record_header *record)
{
    struct event_feed *self = (struct event_feed *)feed;
    uint64_t heard_ns = MAX(self->heard_until_ns, self->stream->progress.sorted_ns);
    const struct creator_record *link = (const struct creator_record *)record;

    if (record->kind == RECORD_SYNC)
        window_merge_settle(self->merge, MIN(record->time_ns, heard_ns));
    else if (record->kind == RECORD_CREATOR)
        windows_set_creator(feed->windows, link->activity, link->creator);
    else if (record->kind == RECORD_FIRST_ACTIVITY && self->activities)
        event_activities_take_first(self->activities, (const struct first_activity_record *)record);
}

static void add_object(struct window_feed *feed, const struct object *object)
{
    window_merge_add_object(((struct event_feed *)feed)->merge, object);
}

static void disarm(struct window_feed *feed)
{
    struct event_feed *self = (struct event_feed *)feed;

    window_feed_stop(feed, true);
    self->disarmed_ns = now_ns();
    if (self->activities)
        event_activities_disarm(self->activities);
}

static void finish(struct window_feed *feed)
{
    struct event_feed *self = (struct event_feed *)feed;
    const struct exact_context *exact = feed->exact;
    const struct stream_progress *progress = &self->stream->progress;

    self->stream->ops->finish(self->stream);
    window_merge_settle(self->merge, self->disarmed_ns);
    mark_overhead_finish(self->overhead);
    if (exact->shared->has_unread_context)
        source_warn_of_gap(&exact->base, "it has too many AsyncLocal values for windows to be "
                                         "followed. Use --window marker.");
    if (progress->lost)
        source_warn_of_gap(&exact->base,
                           "its runtime lost %" PRIu64
                           " events, so windows are missing. --window marker loses none.",
                           progress->lost);
    if (!progress->is_whole)
        source_warn_of_gap(&exact->base,
                           "its stream of events was cut short, so the last windows are missing.");
    if (progress->is_whole && !progress->lost)
        window_feed_warn_of_unended(feed);
    if (window_merge_was_late(self->merge))
        source_warn_of_gap(&exact->base,
                           "some of its events came too late for their allocations. With --window "
                           "marker they never do.");
}

static void free_feed(struct window_feed *feed)
{
    struct event_feed *self = (struct event_feed *)feed;

    g_clear_handle_id(&self->read_source, g_source_remove);
    if (self->stream)
        self->stream->ops->free(self->stream);
    event_activities_free(self->activities);
    g_clear_pointer(&self->merge, window_merge_free);
    mark_overhead_free(self->overhead);
    g_free(self);
}

struct window_feed *event_feed_new(const struct exact_context *exact, struct windows *windows,
                                   GError **error)
{
    static const struct window_feed_ops ops = {consume, add_object, tick,
                                               disarm,  finish,     free_feed};
    const struct runtime *runtime = exact->base.runtime;
    const struct window_source *source = &exact->base.context->config->windows;

    if (!runtime->ops->open_events) {
        fail(error, ERROR_FAILED,
             "its runtime, %s, cannot stream the events of %s.\nUse --window marker, with the "
             "marker library.",
             runtime->description, source->name);
        return NULL;
    }

    struct event_feed *self = g_new0(struct event_feed, 1);

    *self = (struct event_feed){{&ops, exact, windows}, .disarmed_ns = UINT64_MAX};
    if (source->scope != SCOPE_ASYNC || (self->activities = event_activities_new(exact, error)))
        self->stream =
            runtime->ops->open_events(runtime, (struct event_selection){source->name, UINT64_MAX},
                                      (struct program_event_sink){consume_event, self},
                                      exact->base.context->is_stopping, error);
    if (!self->stream) {
        free_feed(&self->feed);
        return NULL;
    }
    self->overhead =
        mark_overhead_new(windows, exact->base.catalog, self->stream->ops->library_prefix,
                          !strcmp(source->name, TEST_WINDOWS));
    self->merge = window_merge_new(self->overhead, source->scope == SCOPE_PROCESS);
    self->read_source = g_unix_fd_add(self->stream->fd, G_IO_IN, on_readable, self);
    return &self->feed;
}
