#include "html_lanes.h"

#include "json_stream.h"
#include "tables.h"

#include <inttypes.h>

#define FRAMES_OF_A_PIECE 8

struct writer {
    FILE *file;
    const struct report *report;
    GHashTable *stack_numbers;
    json_t *stacks;
    bool has_lane;
};

static guint number_of(struct writer *writer, uint32_t stack)
{
    guint number =
        GPOINTER_TO_UINT(g_hash_table_lookup(writer->stack_numbers, GUINT_TO_POINTER(stack)));
    const char *frames[MAX_STACK_DEPTH];

    if (number || stack == STACK_EMPTY)
        return number;

    size_t depth = name_table_frames(writer->report->names, stack, frames);

    number = (guint)json_array_size(writer->stacks);
    json_array_append_new(writer->stacks, json_texts(frames, MIN(depth, FRAMES_OF_A_PIECE)));
    g_hash_table_insert(writer->stack_numbers, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(number));
    return number;
}

static void write_lane(struct writer *writer, const char *name, uint32_t id, const GArray *pieces)
{
    fprintf(writer->file, "%s\n{\"id\":%u,\"name\":", writer->has_lane ? "," : "", id);
    json_put(writer->file, json_string(name));
    fputs(",\"pieces\":[", writer->file);
    for (guint i = 0; pieces && i < pieces->len; i++) {
        const struct lane_piece *piece = &g_array_index(pieces, struct lane_piece, i);

        fprintf(writer->file, "%s%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%u,%u",
                i ? "," : "", report_elapsed_ns(writer->report, piece->begin_ns), piece->ns,
                piece->running_ns, piece->runnable_ns,
                piece->is_mixed ? -1 - piece->state : piece->state,
                piece->state < SPAN_LOCK || piece->is_mixed ? piece->cpu
                                                            : number_of(writer, piece->stack),
                piece->waker);
    }
    fputs("]}", writer->file);
    writer->has_lane = true;
}

static json_t *windows_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->lanes->windows->len; i++) {
        const struct lane_window *window =
            &g_array_index(report->lanes->windows, struct lane_window, i);

        if (sieve_keeps_thread(report->sieve, window->pid, window->tid))
            json_array_append_new(
                list, json_pack("[IIs]", integer(report_elapsed_ns(report, window->begin_ns)),
                                integer(window->ns), window->id));
    }
    return list;
}

void html_write_lanes(FILE *file, const struct report *report)
{
    g_autoptr(GHashTable) stack_numbers = g_hash_table_new(NULL, NULL);
    struct writer writer = {file, report, stack_numbers, json_pack("[[]]")};

    fputs("{\"cores\":[", file);
    for (guint i = 0; i < report->timeline.cores->len; i++) {
        uint32_t cpu = g_array_index(report->timeline.cores, struct core_row, i).cpu;

        write_lane(&writer, "Core", cpu, lane_of_core(report->lanes, cpu));
    }
    fputs("],\"threads\":[", file);
    writer.has_lane = false;
    for (guint i = 0; i < report->timeline.threads->len; i++) {
        const struct life_row *row = &g_array_index(report->timeline.threads, struct life_row, i);

        write_lane(&writer, row->name, row->tid, lane_of_thread(report->lanes, row->pid, row->tid));
    }
    fprintf(file,
            "],\"grainNs\":%" PRIu64 ",\"hasMoreWindows\":%s,\"stacks\":", report->lanes->grain_ns,
            report->lanes->has_more_windows ? "true" : "false");
    json_put(file, writer.stacks);
    fputs(",\"windows\":", file);
    json_put(file, windows_of(report));
    fputc('}', file);
}
