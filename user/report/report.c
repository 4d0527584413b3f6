#include "report.h"

// clang-format off
const struct table_type sites_table = {.columns =
    {{"type", NULL, UNIT_TYPE, FIELD(site_row, type)},
     {"stack", NULL, UNIT_STACK, FIELD(site_row, stack)},
     {"count", NULL, UNIT_COUNT, FIELD(site_row, amount.count)},
     {"bytes", NULL, UNIT_BYTES, FIELD(site_row, amount.bytes)},
     {"ns", NULL, UNIT_NS, FIELD(site_row, amount.ns)},
     {"pid", NULL, UNIT_PROCESS, FIELD(site_row, pid)},
     BOUNDS("bytes", UNIT_BYTES, site_row, bounds.bytes),
     BOUNDS("count", UNIT_COUNT, site_row, bounds.count)}};
// clang-format on

struct report *report_empty(const struct recording *recording, const struct name_table *names)
{
    Arena *arena = arena_new();
    struct report *report = ARENA_NEW(arena, report);

    report->recording = recording;
    report->rules = recording->rules;
    report->names = names;
    report->filter = filter_new(arena, recording);
    report->modes = recording->settings.modes;
    report->is_sampled = modes_sample_allocations(report->modes);
    report->start_ns = recording_kept_from_ns(recording);
    report->duration_ns = saturating_span(report->start_ns, recording_kept_to_ns(recording));
    report->arena = arena;
    report->processes = ARENA_ROWS(arena, process_row);
    report->summary_lines = ARENA_ROWS(arena, summary_line);
    report->process_lines = ARENA_ROWS(arena, summary_line);
    report->figures = ARENA_ROWS(arena, figure);
    report->tables = ARENA_ROWS(arena, table);
    report->listings = ARENA_ROWS(arena, listing);
    report->stacks = ARENA_ROWS(arena, stacks);
    report->comparables = ARENA_ROWS(arena, comparable);
    report->tally.entries = ARENA_ROWS(arena, judged_entry);
    report->tally.ids = ARENA_ROWS(arena, id_row);
    report->tally.sites = ARENA_ROWS(arena, judged_site);
    report->warnings = ARENA_KEEP(arena, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref);
    report->details = arena_map(arena, NULL);
    report->charged_modules = arena_map(arena, NULL);
    report->line_frames = arena_map(arena, g_free);
    report->texts = ARENA_KEEP(arena, g_string_chunk_new(4096), g_string_chunk_free);
    FOR_EACH_ROW (const struct process_row, row, recording->processes)
        if (filter_keeps_process(report->filter, row->key))
            g_array_append_vals(report->processes, row, 1);
    return report;
}

void report_free(struct report *report)
{
    if (report)
        arena_free(report->arena);
}

const char *report_text(const struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *text = g_strdup_vprintf(format, arguments);

    va_end(arguments);
    return g_string_chunk_insert_const(report->texts, text);
}

void report_put_line(struct report *report, const char *label, const char *text)
{
    struct summary_line *last =
        label ? NULL : row_at(report->summary_lines, report->summary_lines->len - 1);

    if (last)
        last->text = report_text(report, "%s%s", last->text, text);
    else
        g_array_append_vals(report->summary_lines, &(struct summary_line){label, text}, 1);
}

struct site_tables *report_tabulate(struct report *report, const struct sites *sites)
{
    GArray *rows = sites_kept(sites, report->names, report->filter, report->arena);

    return site_tables_new(report->arena, rows, report->names);
}

void report_add_cell(struct report *report, const char *path, enum unit unit, union cell cell)
{
    g_array_append_vals(report->figures, &(struct figure){path, unit, cell}, 1);
}

void report_add_figure(struct report *report, const char *path, enum unit unit, uint64_t number)
{
    report_add_cell(report, path, unit, (union cell){(int64_t)number});
}

void report_add_bounds(struct report *report, const char *path, enum unit unit, uint64_t low,
                       uint64_t high)
{
    report_add_figure(report, report_text(report, "%s_low", path), unit, low);
    report_add_figure(report, report_text(report, "%s_high", path), unit, high);
}

void report_add_table(struct report *report, const struct table_type *type, const GArray *rows)
{
    g_array_append_vals(report->tables, &(struct table){type, rows}, 1);
}

void report_set_view(struct report *report, guint first, const char *view)
{
    for (guint i = first; i < report->tables->len; i++)
        g_array_index(report->tables, struct table, i).view = view;
}

static bool is_foremost(const struct listing *listing)
{
    return listing->is_foremost || listing->type->is_foremost;
}

struct listing *report_add_listing(struct report *report, const struct listing *listing,
                                   const GArray *rows, uint64_t whole)
{
    GArray *listings = report->listings;
    guint index = listings->len;

    while (is_foremost(listing) && index && !is_foremost(row_at(listings, index - 1)))
        index--;

    struct listing *copy = row_at(g_array_insert_vals(listings, index, listing, 1), index);

    copy->rows = rows;
    copy->whole = whole;
    return copy;
}

void report_add_comparable(struct report *report, const struct diff_type *type,
                           const struct site_tables *tables, bool is_lacking)
{
    g_array_append_vals(report->comparables, &(struct comparable){type, tables, is_lacking}, 1);
}

void report_compare_sum(struct report *report, const struct diff_type *type, struct amount sum)
{
    struct site_tables *tables = ARENA_NEW(report->arena, site_tables);

    tables->total = sum;
    report_add_comparable(report, type, tables, false);
}

void report_add_stacks(struct report *report, const struct metric *metrics,
                       const struct site_tables *tables)
{
    if (!report->metric || report->metric->is_last_resort)
        report->metric = metrics;
    report_add_comparable(report, metrics->diff, tables, false);
    for (const struct metric *next = metrics; next->name && next->diff == metrics->diff; next++)
        g_array_append_vals(report->stacks, &(struct stacks){next, tables}, 1);
}

GArray *report_summary(const struct report *report, unsigned top)
{
    const GArray *processes = report->process_lines;
    GArray *lines = ROWS_OF(summary_line);

    g_array_append_vals(lines, processes->data, MIN(processes->len, top));
    if (processes->len > top)
        g_array_append_vals(
            lines,
            &(struct summary_line){"", report_text(report, "and %u more", processes->len - top)},
            1);
    return g_array_append_vals(lines, report->summary_lines->data, report->summary_lines->len);
}

const struct table *report_table(const struct report *report, const struct table_type *type)
{
    FOR_EACH_ROW (const struct table, table, report->tables)
        if (table->type == type || (type->name && !g_strcmp0(table->type->name, type->name)))
            return table;
    return NULL;
}

const struct stacks *report_stacks(const struct report *report, const char *metric)
{
    FOR_EACH_ROW (const struct stacks, stacks, report->stacks)
        if (!g_strcmp0(stacks->metric->name, metric))
            return stacks;
    return NULL;
}

static GArray no_rows;

const GArray *report_rows(const struct report *report, const struct table_type *type)
{
    const struct table *table = report_table(report, type);

    return table ? table->rows : &no_rows;
}

const struct site_tables *report_sites(const struct report *report, const char *metric)
{
    static const struct site_tables none = {.types = &no_rows, &no_rows, &no_rows};
    const struct stacks *stacks = report_stacks(report, metric);

    return stacks ? stacks->tables : &none;
}

const struct metric *report_metric_for(const struct report *report, const struct metric *metric)
{
    return metric ? metric : report->metric;
}

const struct table_type *report_table_for(const struct report *report, const struct metric *metric,
                                          const struct table_type *table)
{
    if (report_is_diff(report))
        return report->table; /* a diff is made for both */
    metric = report_metric_for(report, metric);

    const char *name = !table                           ? metric->table
                       : strcmp(table->name, "methods") ? NULL
                                                        : metric->methods;
    const struct table *own = report_table(report, &(struct table_type){name});

    return own ? own->type : table ? table : report->table;
}

uint64_t report_elapsed_ns(const struct report *report, uint64_t time_ns)
{
    return saturating_span(report->recording->start_ns, time_ns);
}

char *report_title(const struct report *report)
{
    if (report->processes->len == 1)
        return g_strdup(g_array_index(report->processes, struct process_row, 0).label);
    return g_strdup_printf("%u processes", report->processes->len);
}

const char *report_process_label(const struct report *report, uint32_t key)
{
    const struct recording *recording = report->recording;

    return recording->processes->len > 1 ? recording_process(recording, key)->label : NULL;
}
