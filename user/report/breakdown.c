#include "breakdown.h"

struct row_index {
    const struct report *report;
    const struct table *table;
    const struct table_column *keys[MAX_KEYS + 1];
    GTree *numbers; /* a row -> its number, from 1 */
    GArray *more;
    char *wanted, *last; /* room for a row each. Sites in turn are mostly in the same one */
    uint32_t last_number;
};

static int compare_keys(const void *left, const void *right, void *pointer)
{
    const struct row_index *index = pointer;
    int order = 0;

    for (const struct table_column *const *key = index->keys; *key && !order; key++) {
        union cell a = cell_of(*key, left), b = cell_of(*key, right);

        if (unit_is_text((*key)->unit))
            order = g_strcmp0(a.text, b.text);
        else if ((*key)->unit == UNIT_STACK)
            order = name_table_compare_stacks(index->report->names, (uint32_t)a.number,
                                              (uint32_t)b.number);
        else
            order = order_of((uint64_t)a.number, (uint64_t)b.number);
    }
    return order;
}

static struct row_index *index_new(struct report *report, const struct table *table)
{
    Arena *arena = report->arena;
    struct row_index *index = ARENA_NEW(arena, row_index);
    guint size = g_array_get_element_size((GArray *)table->rows);

    *index = (struct row_index){
        report,
        table,
        {table->type->columns},
        ARENA_KEEP(arena, g_tree_new_with_data(compare_keys, index), g_tree_unref),
        ARENA_KEEP(arena, g_array_new(false, true, size), g_array_unref),
        arena_own(arena, g_malloc(size), g_free),
        arena_own(arena, g_malloc(size), g_free)};
    for (size_t i = 0; table->type->keys[i]; i++)
        index->keys[i] = column_named(table->type, table->type->keys[i]);
    for (guint i = 0; i < table->rows->len; i++)
        g_tree_insert(index->numbers, row_at(table->rows, i), GUINT_TO_POINTER(i + 1));
    g_hash_table_insert(report->details, (void *)table, index);
    return index;
}

const GArray *report_more_rows(const struct report *report, const struct table *table)
{
    const struct row_index *index = g_hash_table_lookup(report->details, table);

    return index ? index->more : NULL;
}

static uint32_t number_of(struct row_index *index, const void *row, size_t size)
{
    size_t whole_size = g_array_get_element_size(index->more);

    memset(index->wanted, 0, whole_size);
    memcpy(index->wanted, row, size);
    if (index->last_number && !memcmp(index->wanted, index->last, whole_size))
        return index->last_number;
    memcpy(index->last, index->wanted, whole_size);
    index->last_number = GPOINTER_TO_UINT(g_tree_lookup(index->numbers, index->wanted));
    if (!index->last_number) {
        index->last_number =
            index->table->rows->len + g_array_append_vals(index->more, index->wanted, 1)->len;
        g_tree_insert(index->numbers,
                      arena_own(index->report->arena, g_memdup2(index->wanted, whole_size), g_free),
                      GUINT_TO_POINTER(index->last_number));
    }
    return index->last_number;
}

/* NULL if the report lacks the table. */
static struct placed *placed_of(struct breakdown *breakdown, const struct placing *placing)
{
    FOR_EACH_ROW (struct placed, placed, breakdown->placed)
        if (placed->placing == placing)
            return placed->table ? placed : NULL;

    struct report *report = breakdown->report;
    struct placed placed = {
        placing, report_table(report, &(struct table_type){placing->table}),
        ARENA_KEEP(report->arena, g_array_new(false, true, sizeof(uint32_t)), g_array_unref)};

    g_array_append_val(breakdown->placed, placed);
    return placed.table ? row_at(breakdown->placed, breakdown->placed->len - 1) : NULL;
}

void breakdown_place_row(struct breakdown *breakdown, const struct placing *placing,
                         const void *row, size_t size)
{
    struct placed *placed = placed_of(breakdown, placing);

    if (!placed)
        return;

    struct row_index *index = g_hash_table_lookup(breakdown->report->details, placed->table);

    g_array_set_size(placed->rows, breakdown->index + 1);
    g_array_index(placed->rows, uint32_t, breakdown->index) =
        number_of(index ? index : index_new(breakdown->report, placed->table), row, size);
}

void breakdown_place_name(struct breakdown *breakdown, const struct placing *placing,
                          const char *name)
{
    breakdown_place(breakdown, placing, name);
}

void breakdown_place_site(struct breakdown *breakdown, const struct placing *placing)
{
    const struct broken_site *site = row_at(breakdown->sites, breakdown->index);
    struct site_row row = {site->facts->key.pid, site->stack, site->type};

    breakdown_place(breakdown, placing, row);
}

void breakdown_place_method(struct breakdown *breakdown, const struct placing *placing)
{
    uint32_t stack = breakdown->current->key.stack;

    if (stack != STACK_EMPTY)
        breakdown_place_name(breakdown, placing,
                             name_table_innermost(breakdown->report->names, stack));
}

struct broken_site *breakdown_keep(struct breakdown *breakdown, const char *type, uint64_t mark)
{
    const struct fact_site *facts = breakdown->current;
    struct broken_site site = {
        facts, facts->key.stack,
        type ? type : name_table_type(breakdown->report->names, facts->key.type), mark};

    breakdown->index = g_array_append_val(breakdown->sites, site)->len - 1;
    return row_at(breakdown->sites, breakdown->index);
}

unsigned unknown_parts_of(const struct name_table *names, struct site_key key)
{
    return (strcmp(name_table_type(names, key.type), NAME_UNKNOWN) ? 0 : UNKNOWN_TYPE) |
           (strcmp(name_table_innermost(names, key.stack), NAME_UNKNOWN) ? 0 : UNKNOWN_STACK);
}

static bool keeps(const struct report *report, unsigned dimensions, struct site_key key)
{
    if (dimensions & BY_THREAD && dimensions & BY_ROUTE)
        return filter_keeps(report->filter, key);
    if (dimensions & BY_THREAD)
        return filter_keeps_thread(report->filter, key.pid, site_key_tid(report->recording, key));
    if (dimensions & BY_ROUTE)
        return filter_keeps_route(report->filter, key);
    return !(dimensions & BY_PROCESS) || filter_keeps_process(report->filter, key.pid);
}

static int compare_labels(const struct report *report, uint32_t left, uint32_t right)
{
    const struct labels *a = labels_at(report->recording->labels, left);
    const struct labels *b = labels_at(report->recording->labels, right);
    int order = order_of(a->tid, b->tid);

    for (int label = 0; label < LABEL_COUNT && !order; label++)
        order = g_strcmp0(a->values[label], b->values[label]);
    return order;
}

/* For sites that differ only in where on a line they are. */
static int compare_cells(const struct fact_site *a, const struct fact_site *b)
{
    int order = order_of(a->count, b->count);

    for (uint32_t cell = 0; cell < a->count && !order; cell++) {
        struct fact left, right;
        uint32_t step = fact_site_cell(a, cell, &left);

        order = order_of(step, fact_site_cell(b, cell, &right));
        for (int value = 0; value < FACT_VALUES && !order; value++)
            order = (left.values[value] > right.values[value]) -
                    (left.values[value] < right.values[value]);
    }
    return order;
}

/* A recording and a report on its log give ids in different orders, and must give one page. */
static int compare_sites(const void *left, const void *right, void *pointer)
{
    const struct report *report = pointer;
    const struct fact_site *first = *(void *const *)left, *second = *(void *const *)right;
    struct site_key a = first->key, b = second->key;
    int order = order_of(a.pid, b.pid);

    if (!order)
        order = name_table_compare_stacks(report->names, a.stack, b.stack);
    if (!order)
        order = name_table_compare_stacks(
            name_table_view(report->recording->names, SPELLING_BY_LINE), a.stack, b.stack);
    if (!order)
        order =
            strcmp(name_table_type(report->names, a.type), name_table_type(report->names, b.type));
    if (!order)
        order = order_of(a.detail, b.detail);
    if (!order)
        order = compare_labels(report, a.labels, b.labels);
    return order ? order : compare_cells(first, second);
}

void report_break_down(struct report *report, const struct breakdown_type *type,
                       const struct facts *facts, void *context)
{
    g_autoptr(GPtrArray) sites = facts_sites(facts);
    struct breakdown breakdown = {type, report, context,
                                  .sites = ARENA_ROWS(report->arena, broken_site),
                                  ARENA_ROWS(report->arena, placed)};

    g_ptr_array_sort_with_data(sites, compare_sites, report);
    for (guint i = 0; i < sites->len; i++) {
        breakdown.current = sites->pdata[i];
        if (keeps(report, type->dimensions, breakdown.current->key))
            type->place(&breakdown, breakdown.current->key);
    }
    if (!report->breakdowns)
        report->breakdowns = ARENA_ROWS(report->arena, breakdown);
    if (breakdown.sites->len)
        g_array_append_val(report->breakdowns, breakdown);
}

const GArray *report_breakdowns(const struct report *report)
{
    static const GArray none;

    return report->breakdowns ? report->breakdowns : &none;
}

void report_extend_breakdown(struct report *report, const char *name,
                             void (*place)(struct breakdown *breakdown, struct site_key key))
{
    FOR_EACH_ROW (struct breakdown, breakdown, report_breakdowns(report)) {
        for (guint i = 0; !strcmp(breakdown->type->name, name) && i < breakdown->sites->len; i++) {
            breakdown->index = i;
            breakdown->current = g_array_index(breakdown->sites, struct broken_site, i).facts;
            place(breakdown, breakdown->current->key);
        }
    }
}
