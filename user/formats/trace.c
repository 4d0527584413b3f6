/* Chrome's trace events, for Perfetto: GCs, pauses and threads' states as slices,
 * allocation as counters, and each thread's CPU samples and calls as flame charts. */
#include "activity/activity.h"
#include "format.h"
#include "gc/gc.h"
#include "json_cells.h"
#include "sample_spool.h"
#include "timeline/timeline.h"
#include "word_keys.h"

#include <allocbpf/units.h>

/* Tracks that are no thread get ids that no thread has. */
#define PAUSE_TRACK (1U << 23)
#define FIRST_GENERATION_TRACK (PAUSE_TRACK + 1)
#define FIRST_CORE_TRACK (PAUSE_TRACK + 16)
#define STATE_TRACK (1U << 24) /* beside a thread's id, like the next */
#define WINDOW_TRACK (1U << 25)
#define CALL_TRACK (1U << 26)

struct trace {
    FILE *file;
    const struct report *report;
    GHashTable *tracks; /* PID and id in one word -> struct track */
    bool has_events;
};

struct track {
    uint32_t pid, tid;
    uint32_t stack; /* the slices that are open */
    uint64_t end_ns;
};

static double microseconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_US;
}

/* Takes over `more`, which may be NULL. Times count from the start of the recording. */
static void put_event(struct trace *trace, const char *phase, const struct track *track,
                      uint64_t time_ns, const char *name, json_t *more)
{
    json_t *event = json_pack("{ss ss sI sI sf}", "ph", phase, "name", name, "pid",
                              integer(track->pid), "tid", integer(track->tid), "ts",
                              microseconds(report_elapsed_ns(trace->report, time_ns)));

    if (more)
        json_object_update_new(event, more);
    fputs(trace->has_events ? ",\n" : "\n", trace->file);
    json_put(trace->file, event);
    trace->has_events = true;
}

static void put_name(struct trace *trace, const struct track *track, const char *what,
                     const char *name)
{
    put_event(trace, "M", track, 0, what, json_pack("{s{ss}}", "args", "name", name));
}

static struct track *track_of(struct trace *trace, uint32_t pid, uint32_t tid, const char *name)
{
    void *key = GSIZE_TO_POINTER(event_thread(&(struct event){.pid = pid, .tid = tid}));
    struct track *track = g_hash_table_lookup(trace->tracks, key);

    if (!track) {
        track = g_memdup2(&(struct track){pid, tid}, sizeof(*track));
        g_hash_table_insert(trace->tracks, key, track);
        put_name(trace, track, "thread_name", name);
    }
    return track;
}

static void put_collections(struct trace *trace)
{
    static const char *const names[GENERATION_COUNT] = {"GC generation 0", "GC generation 1",
                                                        "GC generation 2"};
    const GArray *pauses = report_rows(trace->report, &pauses_table);
    const GArray *collections = report_rows(trace->report, &gc_table);

    FOR_EACH_ROW (const struct pause_row, row, pauses)
        put_event(trace, "X", track_of(trace, row->pid, PAUSE_TRACK, "Pauses"), row->start_ns,
                  "Pause",
                  json_pack("{ss sf}", "cat", "pause", "dur", microseconds(row->length_ns)));
    FOR_EACH_ROW (const struct collection_row, row, collections) {
        const char *name = names[row->generation];

        put_event(trace, "X",
                  track_of(trace, row->pid, FIRST_GENERATION_TRACK + row->generation, name),
                  row->start_ns, name,
                  json_pack("{ss sf}", "cat", "gc", "dur", microseconds(row->pause_ns)));
    }
}

static void put_counter(struct trace *trace, const struct track *track, uint64_t offset_ns,
                        const char *name, json_t *values)
{
    const struct report *report = trace->report;

    put_event(trace, "C", track, report->start_ns + MIN(offset_ns, report->duration_ns), name,
              json_pack("{so}", "args", values));
}

static void put_allocation(struct trace *trace, const struct track *track)
{
    const struct activity_table *activity = report_activity(trace->report);
    double step_s = (double)activity->step_ns / (double)NS_PER_S;
    struct amount total = {0};

    for (size_t step = 0; step < activity->step_count; step++) {
        json_t *rates = json_object();

        for (size_t i = 0; i < activity->series_count; i++) {
            const struct activity_series *series = &activity->series[i];

            json_object_set_new(rates, series->name,
                                json_real((double)series->steps[step].bytes / step_s));
            amount_add(&total, series->steps[step]);
        }
        put_counter(trace, track, step * activity->step_ns, "Bytes per second", rates);
        put_counter(
            trace, track, (step + 1) * activity->step_ns, "Allocated",
            json_pack("{sI sI}", "bytes", integer(total.bytes), "objects", integer(total.count)));
    }
}

/* Ends the track's slices that `stack` does not have, and begins the others. */
static void move_to(struct trace *trace, struct track *track, uint32_t stack)
{
    const char *old[MAX_STACK_DEPTH], *new[MAX_STACK_DEPTH];
    const char *category = track->tid & CALL_TRACK ? "call" : "cpu";
    size_t ending = name_table_frames(trace->report->names, track->stack, old);
    size_t beginning = name_table_frames(trace->report->names, stack, new);

    for (; ending && beginning && old[ending - 1] == new[beginning - 1]; ending--)
        beginning--;
    for (size_t i = 0; i < ending; i++)
        put_event(trace, "E", track, track->end_ns, old[i], json_pack("{ss}", "cat", category));
    while (beginning--)
        put_event(trace, "B", track, track->end_ns, new[beginning],
                  json_pack("{ss}", "cat", category));
    track->stack = stack;
}

static void end_slices(G_GNUC_UNUSED void *key, void *track, void *trace)
{
    move_to(trace, track, STACK_EMPTY);
}

static struct site_key key_of(const struct report *report, const struct spooled_sample *sample)
{
    const struct event event = {sample->is_call ? EVENT_CALL : EVENT_CPU, sample->pid, sample->tid,
                                sample->time_ns};
    uint32_t pid = process_table_key(report->recording->process_table, sample->series, &event);
    uint32_t tid = sample->is_call ? event.tid
                                   : threads_naming_at(report->recording->threads, pid, event.tid,
                                                       event.time_ns, false);

    return (struct site_key){
        pid, labels_with_thread(report->recording->labels, (uint32_t)sample->labels, tid), NO_TYPE,
        sample->stack};
}

static void put_call_step(struct trace *trace, const struct spooled_sample *step)
{
    const struct report *report = trace->report;
    struct site_key key = key_of(report, step);
    uint32_t tid = step->tid;

    if (!filter_keeps_thread(report->filter, key.pid, tid))
        return;

    g_autofree char *name = g_strdup_printf(
        "Calls of %s (%u)", threads_name(report->recording->threads, key.pid, tid), tid);
    struct track *track = track_of(trace, key.pid, CALL_TRACK | tid, name);
    bool is_kept =
        recording_keeps_time(report->recording, step->time_ns) && filter_keeps(report->filter, key);

    track->end_ns = MIN((uint64_t)step->time_ns, report->start_ns + report->duration_ns);
    move_to(trace, track, is_kept ? key.stack : STACK_EMPTY);
}

/* Each sample is one period long, and joins the one before if it is about that far from it. */
static void put_samples(struct trace *trace, struct sample_spool *spool)
{
    const struct report *report = trace->report;
    uint64_t period_ns = recording_cpu_period_ns(report->recording);
    struct spooled_sample sample;

    sample_spool_rewind(spool);
    while (sample_spool_next(spool, &sample)) {
        struct site_key key = key_of(report, &sample);

        if (sample.is_call)
            put_call_step(trace, &sample);
        if (sample.is_call || !recording_keeps_time(report->recording, sample.time_ns) ||
            !filter_keeps(report->filter, key))
            continue;

        uint32_t id = threads_naming_at(report->recording->threads, key.pid, sample.tid,
                                        sample.time_ns, true);
        struct track *track = track_of(trace, key.pid, id,
                                       threads_name(report->recording->threads, key.pid,
                                                    site_key_tid(report->recording, key)));

        if (sample.time_ns > track->end_ns + period_ns / 2) {
            move_to(trace, track, STACK_EMPTY);
            track->end_ns = MAX((uint64_t)sample.time_ns, report->start_ns);
        }
        move_to(trace, track, key.stack);
        track->end_ns += period_ns;
    }
    g_hash_table_foreach(trace->tracks, end_slices, trace);
}

static void put_slice(struct trace *trace, const struct track *track, const struct lane_span *span,
                      const char *name, json_t *arguments)
{
    put_event(
        trace, "X", track, span->begin_ns, name,
        json_pack("{ss sf so}", "cat", "state", "dur", microseconds(span->ns), "args", arguments));
}

static json_t *arguments_of(const struct report *report, const struct lane_span *span)
{
    if (span->is_mixed)
        return json_pack("{sI sI}", "running_ns", integer(span->running_ns), "runnable_ns",
                         integer(span->runnable_ns));
    if (span->state >= SPAN_LOCK)
        return json_pack("{so sI}", "stack",
                         json_cell(report, UNIT_STACK, (union cell){span->stack}), "waker",
                         integer(span->waker));
    return span->state == SPAN_RUNNING ? json_pack("{sI}", "core", integer(span->cpu))
                                       : json_object();
}

static void put_states(struct trace *trace, const struct life_row *row)
{
    const GArray *spans = lane_of_thread(report_lanes(trace->report), row->pid, row->tid);
    g_autofree char *name = g_strdup_printf("%s (%u)", row->name, row->tid);
    const struct track *track = track_of(trace, row->pid, STATE_TRACK | row->tid, name);

    FOR_EACH_ROW (const struct lane_span, span, spans) {
        char core[32];

        put_slice(trace, track, span, span->is_mixed ? "mixed" : span_state_names[span->state],
                  arguments_of(trace->report, span));
        g_snprintf(core, sizeof(core), "Core %u", span->cpu);
        if (!span->is_mixed && span->state == SPAN_RUNNING)
            put_slice(trace, track_of(trace, row->pid, FIRST_CORE_TRACK + span->cpu, core), span,
                      name, json_object());
    }
}

static void put_timeline(struct trace *trace, const struct track *counters)
{
    const struct report *report = trace->report;
    const struct lanes *lanes = report_lanes(report);
    const GArray *threads = report_rows(report, &lives_table),
                 *cores = report_rows(report, &cores_table);

    for (guint i = 0; i < threads->len; i++)
        put_states(trace, &g_array_index(threads, struct life_row, i));
    for (guint i = 0; i < cores->len; i++) {
        uint32_t cpu = g_array_index(cores, struct core_row, i).cpu;
        const GArray *spans = lane_of_core(lanes, cpu);
        g_autofree char *name = g_strdup_printf("Core %u", cpu);

        for (guint p = 0; spans && p < spans->len; p++) {
            const struct lane_span *span = &g_array_index(spans, struct lane_span, p);

            put_event(trace, "C", counters, span->begin_ns, name,
                      json_pack("{s{sf}}", "args", "percent busy",
                                percent_of(span->running_ns, span->ns)));
        }
    }
    FOR_EACH_ROW (const struct lane_window, window, lanes->windows)
        if (filter_keeps_thread(report->filter, window->pid, window->tid))
            put_event(trace, "X",
                      track_of(trace, window->pid, WINDOW_TRACK | window->tid, "Windows"),
                      window->begin_ns, window->id,
                      json_pack("{ss sf}", "cat", "window", "dur", microseconds(window->ns)));
}

static void write_trace(FILE *file, const struct report *report,
                        const struct output_options *options)
{
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    struct trace trace = {file, report, tracks};
    struct track counters = {0};

    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", file);
    FOR_EACH_ROW (const struct process_row, row, report->processes) {
        put_name(&trace, &(struct track){row->key}, "process_name",
                 row->key == row->pid ? row->name : row->label);
        counters.pid = report->processes->len == 1 ? row->key : 0;
    }
    if ((report_stacks(report, "bytes") || report->modes & MODE_TIMELINE) && !counters.pid)
        put_name(&trace, &counters, "process_name", "All processes");
    if (report_stacks(report, "bytes"))
        put_allocation(&trace, &counters);
    put_collections(&trace);
    if (report_lanes(report))
        put_timeline(&trace, &counters);
    if (report->modes & (MODE_CPU | MODE_CALLS))
        put_samples(&trace, options->samples);
    fputs("]}\n", file);
}

static char *caveat(G_GNUC_UNUSED const struct report *report, const struct output_options *options)
{
    return sample_spool_lacks_calls(options->samples)
               ? g_strdup_printf("the trace has only the first %s calls. Match fewer methods, or "
                                 "use another format.",
                                 human_count(MAX_SPOOLED_CALL_STEPS / 2).text)
               : NULL;
}

const struct format trace_format = {
    "trace",         {".trace.json"},        "a timeline, for Perfetto",
    write_trace,     .needs_activity = true, .needs_samples = true,
    .caveat = caveat};
