/* The lanes of threads and cores. */
#include "json_cells.h"
#include "page.h"
#include "timeline/timeline.h"

static json_t *spans_of(struct page *page, const GArray *spans)
{
    uint64_t end_ns = 0;

    for (guint i = 0; spans && i < spans->len; i++) {
        const struct lane_span *span = row_at(spans, i);
        uint64_t start_ns = report_elapsed_ns(page->report, span->begin_ns);
        bool has_stack = span->state >= SPAN_LOCK && !span->is_mixed;
        const uint64_t fields[] = {start_ns - end_ns,
                                   span->ns,
                                   span->running_ns,
                                   span->runnable_ns,
                                   span->state,
                                   span->is_mixed,
                                   has_stack ? page_stack(page, span->stack) : span->cpu,
                                   span->waker};

        for (size_t field = 0; field < G_N_ELEMENTS(fields); field++)
            packer_add(page->packer, integer(fields[field]));
        end_ns = start_ns;
        saturating_add(&end_ns, span->ns);
    }
    return packer_column(page->packer);
}

static json_t *windows_of(const struct report *report, const struct lanes *lanes)
{
    json_t *list = json_array();

    FOR_EACH_ROW (const struct lane_window, window, lanes->windows)
        if (filter_keeps_thread(report->filter, window->pid, window->tid))
            json_array_append_new(
                list, json_pack("[IIsI]", integer(report_elapsed_ns(report, window->begin_ns)),
                                integer(window->ns), window->id,
                                integer(recording_pid(report->recording, window->pid))));
    return list;
}

json_t *page_lanes(struct page *page)
{
    const struct report *report = page->report;
    const struct lanes *lanes = report_lanes(report);

    if (!lanes)
        return json_null();

    json_t *cores = json_array(), *threads = json_array();

    FOR_EACH_ROW (const struct core_row, row, report_rows(report, &cores_table))
        json_array_append_new(cores,
                              json_pack("{si ss si so}", "id", row->cpu, "name", "Core", "pid", 0,
                                        "spans", spans_of(page, lane_of_core(lanes, row->cpu))));
    FOR_EACH_ROW (const struct life_row, row, report_rows(report, &lives_table))
        json_array_append_new(
            threads, json_pack("{sI ss sI so}", "id", integer(row->tid), "name", row->name, "pid",
                               integer(recording_pid(report->recording, row->pid)), "spans",
                               spans_of(page, lane_of_thread(lanes, row->pid, row->tid))));
    return json_pack("{so so sI sb so}", "cores", cores, "threads", threads, "grainNs",
                     integer(lanes->grain_ns), "hasMoreWindows", lanes->has_more_windows, "windows",
                     windows_of(report, lanes));
}
