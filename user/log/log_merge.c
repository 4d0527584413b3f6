#include "log_merge.h"

#include "word_keys.h"

#include <allocbpf/units.h>

#define MAX_RESAMPLING 10000 /* copies of one sample */

/* The segments of one recording, so far. */
struct series {
    uint32_t number;
    uint64_t next_segment;
    uint64_t shift_ns; /* modulo 2^64 */
};

struct log_merge {
    struct event_sink sink;
    GHashTable *all_series; /* their origin -> struct series */
    uint32_t series_count, logs, ends;
    uint64_t start_ns, wall_time_ms; /* of the log that began last, on the merged clock */
    uint64_t latest_ns;
    int hz; /* the first log's */

    /* Of the log that is being read. */
    struct series *series;
    int own_hz;
    int64_t sample_credit;
};

struct log_merge *log_merge_new(struct event_sink sink)
{
    struct log_merge merge = {sink, g_hash_table_new_full(hash_word, NULL, NULL, g_free)};

    return g_memdup2(&merge, sizeof(merge));
}

void log_merge_free(struct log_merge *merge)
{
    g_hash_table_unref(merge->all_series);
    g_free(merge);
}

/* Each machine's clock, and each boot's, has a zero of its own, so the wall clock places a log. */
static uint64_t place_of(const struct log_merge *merge, const struct event *settings)
{
    uint64_t later_ms = settings->settings.wall_time_ms - merge->wall_time_ms;

    if (!merge->series_count)
        return settings->time_ns;
    if (later_ms > (merge->latest_ns - merge->start_ns) / NS_PER_MS)
        return merge->latest_ns;
    return merge->start_ns + later_ms * NS_PER_MS;
}

static void begin_log(struct log_merge *merge, const struct event *event)
{
    const struct event_settings *settings = &event->settings;
    void *origin = GSIZE_TO_POINTER(settings->segment ? settings->origin_ns : event->time_ns);
    struct series *series = g_hash_table_lookup(merge->all_series, origin);

    if (!series || !settings->segment || series->next_segment != settings->segment) {
        series = g_new0(struct series, 1);
        series->shift_ns = place_of(merge, event) - event->time_ns;
        series->number = merge->series_count++;
        g_hash_table_insert(merge->all_series, origin, series);
    }
    series->next_segment = settings->segment + 1;
    merge->series = series;
    merge->start_ns = event->time_ns + series->shift_ns;
    merge->wall_time_ms = settings->wall_time_ms;
}

static void note_rate(struct log_merge *merge, int hz)
{
    merge->own_hz = MAX(hz, 0);
    merge->hz = merge->hz ? merge->hz : merge->own_hz;
    if (!merge->own_hz || merge->own_hz == merge->hz)
        return;

    g_autofree char *text = g_strdup_printf(
        "samples that were taken at %d Hz are counted as they would have been at %d Hz.", hz,
        merge->hz);

    event_emit(merge->sink, &(struct event){EVENT_WARNING, .warning = text});
}

static void resample(struct log_merge *merge, const struct event *sample)
{
    merge->sample_credit += MIN(merge->hz, (int64_t)merge->own_hz * MAX_RESAMPLING);
    for (; merge->sample_credit >= merge->own_hz; merge->sample_credit -= merge->own_hz)
        event_emit(merge->sink, sample);
}

static void consume(void *consumer, const struct event *original)
{
    struct log_merge *merge = consumer;

    /* Copying an event that has just been written field by field stalls the CPU. */
    if (original->kind == EVENT_ALLOC && merge->series && !merge->series->shift_ns) {
        merge->latest_ns = MAX(merge->latest_ns, original->time_ns);
        event_emit(merge->sink, original);
        return;
    }

    struct event event = *original;

    if (event.kind == EVENT_SETTINGS && !merge->series)
        begin_log(merge, &event);

    struct series series = merge->series ? *merge->series : (struct series){0};
    uint64_t shift_ns = series.shift_ns;

    event.time_ns += event.time_ns ? shift_ns : 0;
    if (event.kind == EVENT_SETTINGS) {
        event.settings.series = series.number;
        note_rate(merge, event.settings.cpu_hz);
    } else if (event.kind == EVENT_WINDOW || event.kind == EVENT_WINDOW_END) {
        event.window.begin_ns += shift_ns;
    } else if (event.kind == EVENT_WINDOW_COUNT) {
        event.windows.last_begin_ns += shift_ns;
    } else if (event.kind == EVENT_END) {
        merge->ends++;
        return;
    }
    merge->latest_ns = MAX(merge->latest_ns, event.time_ns);
    if (event.kind == EVENT_CPU && merge->own_hz)
        resample(merge, &event);
    else
        event_emit(merge->sink, &event);
}

struct event_sink log_merge_next(struct log_merge *merge)
{
    merge->logs++;
    merge->series = NULL;
    merge->own_hz = 0;
    merge->sample_credit = 0;
    return (struct event_sink){consume, merge};
}

void log_merge_finish(struct log_merge *merge)
{
    if (merge->ends == merge->logs)
        event_emit(merge->sink, &(struct event){EVENT_END, .time_ns = merge->latest_ns});
}
