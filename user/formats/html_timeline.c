#include "html_timeline.h"

#include "activity/activity.h"
#include "gc/gc.h"
#include "json_cells.h"
#include "lifetime/live_history.h"
#include "timeline/timeline.h"

#include <inttypes.h>

#define FRAMES_OF_A_SPAN 8

struct writer {
    FILE *file;
    const struct report *report;
    GHashTable *stack_numbers;
    json_t *stacks;
    bool has_lane;
};

static json_t *series_of(const struct activity_series *series, size_t step_count)
{
    json_t *bytes = json_array(), *objects = json_array();

    for (size_t step = 0; step < step_count; step++) {
        json_array_append_new(bytes, json_integer(integer(series->steps[step].bytes)));
        json_array_append_new(objects, json_integer(integer(series->steps[step].count)));
    }
    return json_pack("{ss so so}", "name", series->name, "bytes", bytes, "objects", objects);
}

static json_t *live_history_of(const struct live_steps *steps)
{
    json_t *list = json_array();

    for (guint first = 0; steps && first < MIN(steps->series->len, ACTIVITY_TYPES + 1); first++) {
        const struct live_series *all = row_at(steps->series, 0);
        guint end = first < ACTIVITY_TYPES ? first + 1 : steps->series->len;
        json_t *bytes = json_array();

        for (size_t step = 0; step < steps->count; step++) {
            uint64_t sum = 0;

            for (guint i = first; i < end; i++)
                saturating_add(&sum, all[i].bytes[step]);
            json_array_append_new(bytes, json_integer(integer(sum)));
        }
        json_array_append_new(list,
                              json_pack("{ss so}", "name",
                                        first < ACTIVITY_TYPES ? all[first].name : NAME_OTHER_TYPES,
                                        "bytes", bytes));
    }
    return json_pack("{sI so}", "stepNs", integer(steps ? steps->step_ns : 0), "series", list);
}

void html_write_timeline(FILE *file, const struct report *report)
{
    const struct activity_table *activity = report_activity(report);
    const GArray *rows = report_rows(report, &pauses_table);

    if (!activity) {
        fputs("null", file);
        return;
    }

    json_t *series = json_array(), *cpu = json_array(), *pauses = json_array();

    for (size_t i = 0; i < activity->series_count; i++)
        json_array_append_new(series, series_of(&activity->series[i], activity->step_count));
    for (size_t step = 0; report->modes & MODE_CPU && step < activity->step_count; step++)
        json_array_append_new(cpu, json_integer(integer(activity->cpu_samples[step])));
    FOR_EACH_ROW (const struct pause_row, row, rows)
        json_array_append_new(pauses,
                              json_pack("[II]", integer(report_elapsed_ns(report, row->start_ns)),
                                        integer(row->length_ns)));
    json_put(file, json_pack("{sI sI sI si so so so so}", "startNs",
                             integer(report_elapsed_ns(report, report->start_ns)), "lengthNs",
                             integer(report->duration_ns), "stepNs", integer(activity->step_ns),
                             "hz", report->recording->settings.cpu_hz, "series", series, "cpu", cpu,
                             "pauses", pauses, "live", live_history_of(report_live_steps(report))));
}

static guint number_of(struct writer *writer, uint32_t stack)
{
    guint number =
        GPOINTER_TO_UINT(g_hash_table_lookup(writer->stack_numbers, GUINT_TO_POINTER(stack)));
    const char *frames[MAX_STACK_DEPTH];

    if (number || stack == STACK_EMPTY)
        return number;

    size_t depth = name_table_frames(writer->report->names, stack, frames);

    number = (guint)json_array_size(writer->stacks);
    json_array_append_new(writer->stacks, json_texts(frames, MIN(depth, FRAMES_OF_A_SPAN)));
    g_hash_table_insert(writer->stack_numbers, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(number));
    return number;
}

static void write_lane(struct writer *writer, const char *name, uint32_t id, const GArray *spans)
{
    fprintf(writer->file, "%s\n{\"id\":%u,\"name\":", writer->has_lane ? "," : "", id);
    json_put(writer->file, json_string(name));
    fputs(",\"spans\":[", writer->file);
    for (guint i = 0; spans && i < spans->len; i++) {
        const struct lane_span *span = &g_array_index(spans, struct lane_span, i);

        fprintf(
            writer->file, "%s%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%u,%u",
            i ? "," : "", report_elapsed_ns(writer->report, span->begin_ns), span->ns,
            span->running_ns, span->runnable_ns, span->is_mixed ? -1 - span->state : span->state,
            span->state < SPAN_LOCK || span->is_mixed ? span->cpu : number_of(writer, span->stack),
            span->waker);
    }
    fputs("]}", writer->file);
    writer->has_lane = true;
}

static json_t *windows_of(const struct report *report, const struct lanes *lanes)
{
    json_t *list = json_array();

    FOR_EACH_ROW (const struct lane_window, window, lanes->windows)
        if (filter_keeps_thread(report->filter, window->pid, window->tid))
            json_array_append_new(
                list, json_pack("[IIs]", integer(report_elapsed_ns(report, window->begin_ns)),
                                integer(window->ns), window->id));
    return list;
}

void html_write_lanes(FILE *file, const struct report *report)
{
    const struct lanes *lanes = report_lanes(report);
    const GArray *threads = report_rows(report, &lives_table),
                 *cores = report_rows(report, &cores_table);

    if (!lanes) {
        fputs("null", file);
        return;
    }

    g_autoptr(GHashTable) stack_numbers = g_hash_table_new(NULL, NULL);
    struct writer writer = {file, report, stack_numbers, json_pack("[[]]")};

    fputs("{\"cores\":[", file);
    for (guint i = 0; i < cores->len; i++) {
        uint32_t cpu = g_array_index(cores, struct core_row, i).cpu;

        write_lane(&writer, "Core", cpu, lane_of_core(lanes, cpu));
    }
    fputs("],\"threads\":[", file);
    writer.has_lane = false;
    FOR_EACH_ROW (const struct life_row, row, threads)
        write_lane(&writer, row->name, row->tid, lane_of_thread(lanes, row->pid, row->tid));
    fprintf(file, "],\"grainNs\":%" PRIu64 ",\"hasMoreWindows\":%s,\"stacks\":", lanes->grain_ns,
            lanes->has_more_windows ? "true" : "false");
    json_put(file, writer.stacks);
    fputs(",\"windows\":", file);
    json_put(file, windows_of(report, lanes));
    fputc('}', file);
}
