#include "report.h"

// clang-format off
const struct table_type sites_table = {.columns =
    {{"type", NULL, UNIT_TYPE, FIELD(site_row, type)},
     {"stack", NULL, UNIT_STACK, FIELD(site_row, stack)},
     {"count", NULL, UNIT_COUNT, FIELD(site_row, amount.count)},
     {"bytes", NULL, UNIT_BYTES, FIELD(site_row, amount.bytes)},
     {"ns", NULL, UNIT_NS, FIELD(site_row, amount.ns)},
     {"pid", NULL, UNIT_PROCESS, FIELD(site_row, pid)}}};
// clang-format on

struct owned {
    void *data;
    GDestroyNotify destroy;
};

void *report_own(struct report *report, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(report->owned, &(struct owned){data, destroy}, 1);
    return data;
}

static void free_rows(void *rows)
{
    g_array_unref(rows);
}

GArray *report_own_rows(struct report *report, GArray *rows)
{
    return report_own(report, rows, free_rows);
}

struct report *report_empty(const struct recording *recording, const struct name_table *names)
{
    struct report *report = g_new0(struct report, 1);

    report->recording = recording;
    report->rules = recording->rules;
    report->names = names;
    report->filter = filter_new(recording);
    report->modes = recording->settings.modes;
    report->is_sampled = modes_sample_allocations(report->modes);
    report->start_ns = recording_kept_from_ns(recording);
    report->duration_ns = saturating_span(report->start_ns, recording_kept_to_ns(recording));
    report->owned = ROWS_OF(owned);
    report->processes = report_own_rows(report, ROWS_OF(process_row));
    report->summary_lines = report_own_rows(report, ROWS_OF(summary_line));
    report->process_lines = report_own_rows(report, ROWS_OF(summary_line));
    report->figures = report_own_rows(report, ROWS_OF(figure));
    report->tables = report_own_rows(report, ROWS_OF(table));
    report->listings = report_own_rows(report, ROWS_OF(listing));
    report->stacks = report_own_rows(report, ROWS_OF(stacks));
    report->comparables = report_own_rows(report, ROWS_OF(comparable));
    report->tally.sites = report_own_rows(report, ROWS_OF(judged_site));
    report->warnings = g_ptr_array_new_with_free_func(g_free);
    report->details = g_hash_table_new(NULL, NULL);
    report->texts = g_string_chunk_new(4096);
    for (guint i = 0; i < recording->processes->len; i++) {
        const struct process_row *row = row_at(recording->processes, i);

        if (filter_keeps_process(report->filter, row->key))
            g_array_append_vals(report->processes, row, 1);
    }
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    for (guint i = report->owned->len; i--;) {
        const struct owned *owned = row_at(report->owned, i);

        owned->destroy(owned->data);
    }
    g_array_unref(report->owned);
    g_string_chunk_free(report->texts);
    g_hash_table_unref(report->details);
    g_ptr_array_unref(report->warnings);
    filter_free(report->filter);
    g_free(report);
}

G_GNUC_PRINTF(2, 0)
static const char *text_of(struct report *report, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    return g_string_chunk_insert_const(report->texts, text);
}

const char *report_text(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    const char *text = text_of(report, format, arguments);

    va_end(arguments);
    return text;
}

void report_add_line(struct report *report, const char *label, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_array_append_vals(report->summary_lines,
                        &(struct summary_line){label, text_of(report, format, arguments)}, 1);
    va_end(arguments);
}

void report_extend_line(struct report *report, const char *format, ...)
{
    struct summary_line *line = row_at(report->summary_lines, report->summary_lines->len - 1);
    va_list arguments;

    va_start(arguments, format);
    line->text = report_text(report, "%s%s", line->text, text_of(report, format, arguments));
    va_end(arguments);
}

void report_warn(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_ptr_array_add(report->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

const struct site_tables *report_tabulate(struct report *report, const struct sites *sites)
{
    GArray *rows = sites_kept(sites, report->names, report->filter);

    return report_own(report, site_tables_new(rows, report->names), site_tables_free);
}

void report_add_cell(struct report *report, const char *path, enum unit unit, union cell cell)
{
    g_array_append_vals(report->figures, &(struct figure){path, unit, cell}, 1);
}

void report_add_figure(struct report *report, const char *path, enum unit unit, uint64_t number)
{
    report_add_cell(report, path, unit, (union cell){(int64_t)number});
}

void report_add_table(struct report *report, const struct table_type *type, const GArray *rows)
{
    g_array_append_vals(report->tables, &(struct table){type, rows}, 1);
}

struct listing *report_add_listing(struct report *report, const struct listing *listing,
                                   const GArray *rows, uint64_t whole)
{
    guint index = g_array_append_vals(report->listings, listing, 1)->len - 1;
    struct listing *copy = row_at(report->listings, index);

    copy->rows = rows;
    copy->whole = whole;
    return copy;
}

void report_add_comparable(struct report *report, const struct diff_type *type,
                           const struct site_tables *tables, bool is_lacking)
{
    g_array_append_vals(report->comparables, &(struct comparable){type, tables, is_lacking}, 1);
}

void report_add_stacks(struct report *report, const struct metric *metrics,
                       const struct site_tables *tables)
{
    report->metric = report->metric ? report->metric : metrics;
    report_add_comparable(report, metrics->diff, tables, false);
    for (; metrics->name; metrics++)
        g_array_append_vals(report->stacks, &(struct stacks){metrics, tables}, 1);
}

GArray *report_summary(const struct report *report, unsigned top)
{
    const GArray *processes = report->process_lines;
    GArray *lines = ROWS_OF(summary_line);

    g_array_append_vals(lines, processes->data, MIN(processes->len, top));
    if (processes->len > top) {
        g_autofree char *rest = g_strdup_printf("and %u more", processes->len - top);

        g_array_append_vals(
            lines, &(struct summary_line){"", g_string_chunk_insert_const(report->texts, rest)}, 1);
    }
    return g_array_append_vals(lines, report->summary_lines->data, report->summary_lines->len);
}

const struct table *report_table(const struct report *report, const struct table_type *type)
{
    for (guint i = 0; i < report->tables->len; i++) {
        const struct table *table = row_at(report->tables, i);

        if (table->type == type || (type->name && !g_strcmp0(table->type->name, type->name)))
            return table;
    }
    return NULL;
}

const struct stacks *report_stacks(const struct report *report, const char *metric)
{
    for (guint i = 0; i < report->stacks->len; i++) {
        const struct stacks *stacks = row_at(report->stacks, i);

        if (!g_strcmp0(stacks->metric->name, metric))
            return stacks;
    }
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
