/* Each table by its columns, and the source around its lines. */
#include "breakdown.h"
#include "fit.h"
#include "json_cells.h"
#include "page.h"
#include "printable.h"
#include "stack_text.h"

#define LINES_WITH_SOURCE                                                                          \
    200 /* a page is passed around, and must not become a copy of the code                         \
         */
#define SOURCE_COLUMNS 240

uint32_t page_stack(struct page *page, uint32_t stack)
{
    uint32_t node =
        GPOINTER_TO_UINT(g_hash_table_lookup(page->stack_nodes, GUINT_TO_POINTER(stack)));

    if (node || stack == STACK_EMPTY)
        return node;

    g_auto(GStrv) frames = stack_text_whole(page->report->names, stack);

    for (guint left = g_strv_length(frames); left--;)
        node = packed_tree_child(page->stacks, node, packer_text(page->packer, frames[left]));
    g_hash_table_insert(page->stack_nodes, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(node));
    return node;
}

static json_t *source_text(const char *line)
{
    g_autoptr(GString) spaced = g_string_new(NULL);

    append_cut(spaced, line, SOURCE_COLUMNS);
    g_string_replace(spaced, "\t", "    ", 0);

    g_autofree char *clean = printable(spaced->str);

    return json_string(clean);
}

/* By "FILE:LINE". One that is not at hand is null. */
static void add_sources(struct page *page, const GPtrArray *rows)
{
    size_t most = json_object_size(page->sources) + LINES_WITH_SOURCE;

    for (guint i = 0; i < rows->len && json_object_size(page->sources) < most; i++) {
        const struct source_line *line = rows->pdata[i];
        g_autofree char *key = g_strdup_printf("%s:%u", line->file, line->line);

        if (!line->line || json_object_get(page->sources, key))
            continue;

        struct source_excerpt excerpt = source_files_around(page->files, *line);
        json_auto_t *lines = json_array();

        for (uint32_t n = 0; n < excerpt.count; n++)
            json_array_append_new(lines, source_text(excerpt.lines[n]));
        json_object_set_new(
            page->sources, key,
            excerpt.count ? json_pack("{sI sO}", "first", integer(excerpt.first), "lines", lines)
                          : json_null());
    }
}

/* For each row, in thousandths of its figure. NULL if the column has no bounds. */
static json_t *errors_of(struct page *page, const struct table_type *type,
                         const struct table_column *column, const GPtrArray *rows)
{
    const struct table_column *bounds = bounds_column(type, column);

    for (guint i = 0; bounds && i < rows->len; i++) {
        const void *row = rows->pdata[i];
        double error =
            error_of((uint64_t)cell_of(column, row).number, (uint64_t)cell_of(bounds, row).number,
                     (uint64_t)cell_of(bounds + 1, row).number);

        packer_add_real(page->packer, error > 0 ? CLAMP(1000 * error, 1, 1e6) : 0);
    }
    return bounds ? packer_column(page->packer) : NULL;
}

static int64_t number_of(struct page *page, enum unit unit, union cell cell)
{
    if (unit_is_text(unit))
        return packer_text(page->packer, cell.text);
    switch (unit) {
    case UNIT_PROCESS:
        return recording_pid(page->report->recording, (uint32_t)cell.number);
    case UNIT_MOMENT:
        return (int64_t)report_elapsed_ns(page->report, (uint64_t)cell.number);
    case UNIT_DATE:
        return packer_text(page->packer, human_date((uint64_t)cell.number).text);
    case UNIT_STACK:
        return page_stack(page, (uint32_t)cell.number);
    case UNIT_TEXTS:
    case UNIT_PATH:
        return cell.texts ? g_strv_length((char **)cell.texts) : 0;
    case UNIT_DURATIONS:
        return cell.durations->count;
    case UNIT_TABLE:
        return cell.rows->len;
    default:
        return cell.number;
    }
}

/* Those of all its lists, one after another. NULL unless its cells are lists. */
static json_t *items_of(struct page *page, const struct table_column *column, const GPtrArray *rows)
{
    if (column->unit != UNIT_TEXTS && column->unit != UNIT_PATH && column->unit != UNIT_DURATIONS)
        return NULL;
    for (guint i = 0; i < rows->len; i++) {
        union cell cell = cell_of(column, rows->pdata[i]);

        for (int64_t n = 0, count = number_of(page, column->unit, cell); n < count; n++)
            packer_add(page->packer, column->unit == UNIT_DURATIONS
                                         ? integer(cell.durations->ns[n])
                                         : packer_text(page->packer, cell.texts[n]));
    }
    return packer_column(page->packer);
}

static void add_rows(GPtrArray *all, const GArray *rows)
{
    for (guint i = 0; rows && i < rows->len; i++)
        g_ptr_array_add(all, row_at(rows, i));
}

static json_t *table_of(struct page *page, const struct table_type *type, const GPtrArray *rows);

/* The tables in its cells, as one. NULL unless they are tables. */
/* NOLINTNEXTLINE(misc-no-recursion): the types of tables nest three deep */
static json_t *inner_table_of(struct page *page, const struct table_column *column,
                              const GPtrArray *rows)
{
    g_autoptr(GPtrArray) inner = g_ptr_array_new();

    if (column->unit != UNIT_TABLE)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        add_rows(inner, cell_of(column, rows->pdata[i]).rows);
    return table_of(page, column->table, inner);
}

static bool is_in_page(const struct report *report, const struct table_type *type,
                       const struct table_column *column)
{
    return g_strv_contains(type->notes, column->key) ||
           (column_is_shown(report, column) && !column->is_bound && column->unit != UNIT_SIZES);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static json_t *column_of(struct page *page, const struct table_type *type,
                         const struct table_column *column, const GPtrArray *rows)
{
    static const char *const units[] = {[UNIT_TEXT] = "text",
                                        [UNIT_WORD] = "word",
                                        [UNIT_FILE] = "file",
                                        [UNIT_METHOD] = "method",
                                        [UNIT_TYPE] = "type",
                                        [UNIT_ID] = "id",
                                        [UNIT_LINE] = "line",
                                        [UNIT_PROCESS] = "id",
                                        [UNIT_FLAG] = "flag",
                                        [UNIT_INFERRED] = "inferred",
                                        [UNIT_COUNT] = "count",
                                        [UNIT_BYTES] = "bytes",
                                        [UNIT_NS] = "ns",
                                        [UNIT_MOMENT] = "moment",
                                        [UNIT_DATE] = "word",
                                        [UNIT_STACK] = "stack",
                                        [UNIT_TEXTS] = "texts",
                                        [UNIT_PATH] = "path",
                                        [UNIT_DURATIONS] = "durations",
                                        [UNIT_TABLE] = "table"};

    for (guint i = 0; i < rows->len; i++)
        packer_add(page->packer, number_of(page, column->unit, cell_of(column, rows->pdata[i])));

    json_t *values = packer_column(page->packer), *errors = errors_of(page, type, column, rows);
    json_t *items = items_of(page, column, rows);

    return json_pack("{ss ss ss sb sb ss* so so* so* so*}", "key", column->key, "label",
                     column->label ? column->label : "", "unit", units[column->unit], "isChange",
                     column->is_change, "hasTotal", !column->has_no_total, "leadsTo",
                     column->leads_to, "values", values, "errors", errors, "items", items, "table",
                     inner_table_of(page, column, rows));
}

static json_t *finding_of(const struct table_finding *finding)
{
    return finding->text ? json_pack("{ss ss* sf sb}", "text", finding->text, "by", finding->by,
                                     "notable", finding->notable, "isRate", finding->is_rate)
                         : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static json_t *table_of(struct page *page, const struct table_type *type, const GPtrArray *rows)
{
    const char *title = type->title ? type->title : "";
    g_autofree char *name = g_ascii_strdown(title, -1);
    json_t *columns = json_array();

    for (const struct table_column *column = type->columns; column->key; column++)
        if (is_in_page(page->report, type, column))
            json_array_append_new(columns, column_of(page, type, column, rows));
    if (type->has_source)
        add_sources(page, rows);
    return json_pack("{ss ss ss* ss* ss* sb si so so so*}", "name", type->name ? type->name : name,
                     "title", title, "metric", type->metric, "caveat", type->caveat, "weight",
                     type->weight, "isInOrder", type->is_in_order, "rank",
                     2 * type->is_foremost + type->is_leading, "notes",
                     json_texts(type->notes, g_strv_length((char **)type->notes)), "columns",
                     columns, "finding", finding_of(&type->finding));
}

json_t *page_tables(struct page *page)
{
    const struct report *report = page->report;
    json_t *list = json_array();

    FOR_EACH_ROW (const struct table, table, report->tables) {
        g_autoptr(GPtrArray) rows = g_ptr_array_new();

        add_rows(rows, table->rows);
        add_rows(rows, report_more_rows(report, table));
        if (!table->type->title || !rows->len || !report_shows(report, table->type->modes))
            continue;

        json_t *packed = table_of(page, table->type, rows);

        json_object_set_new(packed, "view", json_string(table->view ? table->view : "Overview"));
        json_object_set_new(packed, "path", json_string(table->type->path));
        json_object_set_new(packed, "ownRows", json_integer(table->rows->len));
        json_array_append_new(list, packed);
    }
    return list;
}
