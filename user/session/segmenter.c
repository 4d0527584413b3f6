#include "segmenter.h"

#include "triggers.h"

#define CUT_RETRY_MS 10
#define LONGEST_PIECE_NS (10 * NS_PER_S)
#define WISH_GAP_NS NS_PER_S /* whatever clients ask for */
#define SHORTEST_EPOCH_NS (150 * NS_PER_MS)

struct segmenter {
    struct segmenter_options options;
    struct feed *feed; /* or NULL */
    struct census *census;
    struct recorder *recorder;
    struct log_rotator *logs;
    bool is_running;
    uint64_t start_ns, wished_ns, segment, kept_moments;
    guint cut_source, wish_source;
};

static guint call_at(uint64_t time_ns, GSourceFunc call, struct segmenter *segmenter)
{
    return g_timeout_add((guint)((time_ns - at_most(now_ns(), time_ns)) / NS_PER_MS) + 1, call,
                         segmenter);
}

static gboolean on_wish_due(void *context)
{
    struct segmenter *segmenter = context;
    uint64_t due_ns = MAX(segmenter->wished_ns + WISH_GAP_NS,
                          recorder_flushed_ns(segmenter->recorder) + SHORTEST_EPOCH_NS);

    segmenter->wish_source = 0;
    if (now_ns() < due_ns) {
        segmenter->wish_source = call_at(due_ns, on_wish_due, segmenter);
        return G_SOURCE_REMOVE;
    }
    segmenter->wished_ns = now_ns();
    recorder_flush(segmenter->recorder);
    if (feed_cut_ns(segmenter->feed) < segmenter->wished_ns)
        feed_cut(segmenter->feed, false);
    return G_SOURCE_REMOVE;
}

static void on_wish(void *context)
{
    struct segmenter *segmenter = context;

    if (segmenter->is_running && !segmenter->wish_source)
        on_wish_due(segmenter);
}

struct segmenter *segmenter_new(const struct segmenter_options *options, struct helper *helper)
{
    struct segmenter *segmenter = g_new0(struct segmenter, 1);

    *segmenter = (struct segmenter){*options, helper ? feed_new(helper, on_wish, segmenter) : NULL,
                                    census_new()};
    return segmenter;
}

void segmenter_stop(struct segmenter *segmenter)
{
    segmenter->is_running = false;
    g_clear_handle_id(&segmenter->cut_source, g_source_remove);
    g_clear_handle_id(&segmenter->wish_source, g_source_remove);
}

void segmenter_free(struct segmenter *segmenter)
{
    if (!segmenter)
        return;
    segmenter_stop(segmenter);
    feed_free(segmenter->feed);
    census_free(segmenter->census);
    g_free(segmenter);
}

static void keep_moment(struct segmenter *segmenter, const struct process_tally *tally,
                        const char *cause)
{
    g_autofree char *text = g_strdup_printf("%s (PID %u): %s.", tally->name, tally->pid, cause);

    if (!segmenter->logs)
        return;
    segmenter->kept_moments++;
    log_rotator_keep(segmenter->logs, text);
    g_message("keeping the segments around %s, since %s", log_rotator_path(segmenter->logs), text);
    event_emit(segmenter->options.sink,
               &(struct event){EVENT_WARNING, .time_ns = now_ns(), .warning = text});
}

/* Returns whether any has fired. */
static bool check_triggers(struct segmenter *segmenter, struct process_tally *tally)
{
    g_autofree char *cause = triggers_check(segmenter->options.triggers, tally, segmenter->segment);

    if (cause)
        keep_moment(segmenter, tally, cause);
    return cause != NULL;
}

void segmenter_consume(struct segmenter *segmenter, const struct event *event)
{
    struct process_tally *ended =
        event->kind == EVENT_PROCESS_END ? census_find(segmenter->census, event->pid) : NULL;

    if (segmenter->feed)
        event_emit(feed_sink(segmenter->feed), event);
    if (ended) {
        process_tally_end_round(ended, event->time_ns);
        check_triggers(segmenter, ended);
    }
    if (ended && event->crash)
        keep_moment(segmenter, ended, event->crash);
    census_add(segmenter->census, event);
}

void segmenter_end_round(struct segmenter *segmenter)
{
    if (!segmenter->is_running)
        return;

    g_autoptr(GList) all = g_hash_table_get_values(segmenter->census->processes);
    uint64_t time_ns = recorder_flushed_ns(segmenter->recorder);
    struct feed *feed = segmenter->feed;

    for (const GList *each = all; each; each = each->next) {
        struct process_tally *tally = each->data;

        process_tally_end_round(tally, time_ns);
        if (check_triggers(segmenter, tally) && triggers_take_snapshot(tally, time_ns))
            recorder_request(segmenter->recorder, (pid_t)tally->pid);
    }
    if (feed)
        feed_tell(feed, segmenter->census, segmenter->kept_moments);
    if (feed && segmenter->options.every_ns > LONGEST_PIECE_NS &&
        time_ns > feed_cut_ns(feed) + LONGEST_PIECE_NS)
        feed_cut(feed, false);
}

static gboolean on_cut(void *context);

/* Counted from the start, so that the segments do not drift. */
static void plan_cut(struct segmenter *segmenter)
{
    const struct segmenter_options *options = &segmenter->options;
    uint64_t due_ns =
        ((now_ns() - segmenter->start_ns) / options->every_ns + 1) * options->every_ns;

    segmenter->cut_source = 0;
    if (options->duration_ns && due_ns >= options->duration_ns)
        return;
    recorder_plan_flush(segmenter->recorder, segmenter->start_ns + due_ns);
    segmenter->cut_source = call_at(segmenter->start_ns + due_ns, on_cut, segmenter);
}

static gboolean on_cut(void *context)
{
    struct segmenter *segmenter = context;

    if (recorder_is_busy(segmenter->recorder)) {
        segmenter->cut_source = g_timeout_add(CUT_RETRY_MS, on_cut, segmenter);
        return G_SOURCE_REMOVE;
    }
    recorder_flush(segmenter->recorder);
    log_rotator_cut(segmenter->logs);
    segmenter->segment++;
    if (segmenter->feed)
        feed_cut(segmenter->feed, true);
    segmenter->options.on_cut(segmenter->options.context);
    plan_cut(segmenter);
    return G_SOURCE_REMOVE;
}

void segmenter_start(struct segmenter *segmenter, struct recorder *recorder,
                     struct log_rotator *logs)
{
    segmenter->recorder = recorder;
    segmenter->logs = logs;
    segmenter->is_running = true;
    segmenter->start_ns = now_ns();
    if (segmenter->feed && feed_url(segmenter->feed))
        g_message("serving at %s", feed_url(segmenter->feed));
    plan_cut(segmenter);
}
