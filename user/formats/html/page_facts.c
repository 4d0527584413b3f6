/* The breakdowns, and the metrics whose stacks they are. Stacks without facts, such as a diff's,
 * get a breakdown with one cell for each. */
#include "breakdown.h"
#include "diff.h"
#include "json_cells.h"
#include "page.h"
#include "page_cells.h"
#include "page_stacks.h"

struct page_site {
    uint32_t node, index; /* its place among its breakdown's sites */
    uint64_t mark;
    const struct fact_site *facts;
};

struct page_breakdown {
    struct breakdown_type type;
    GArray *sites;        /* struct page_site */
    const GArray *placed; /* struct placed, or NULL */
};

struct builder {
    const struct report *report;
    struct packer *packer;
    Arena *arena;
    struct page_stacks *stacks;
    GArray *breakdowns;
    GHashTable *label_numbers; /* a process and its labels -> their number, from 1 */
    GArray *labels;            /* struct site_key */
    json_t *metrics;
};

static struct page_breakdown *add_breakdown(struct builder *builder, struct breakdown_type type)
{
    struct page_breakdown breakdown = {type, ARENA_ROWS(builder->arena, page_site)};

    g_array_append_val(builder->breakdowns, breakdown);
    return row_at(builder->breakdowns, builder->breakdowns->len - 1);
}

static void add_broken(struct builder *builder, const struct breakdown *broken)
{
    const struct stacks *stacks = report_stacks(builder->report, broken->type->metrics[0]);
    struct page_breakdown *breakdown = add_breakdown(builder, *broken->type);

    breakdown->placed = broken->placed;
    FOR_EACH_ROW (const struct broken_site, site, broken->sites) {
        struct site_row row = {site->facts->key.pid, site->stack, site->type};
        struct page_site own = {
            stacks ? page_stacks_add(builder->stacks, &row, metric_has_types(stacks->metric)) : 0,
            breakdown->sites->len, site->mark, site->facts};

        g_array_append_val(breakdown->sites, own);
    }
}

static void add_timeless_site(struct builder *builder, struct page_breakdown *breakdown,
                              uint32_t pid, uint32_t node, struct amount amount)
{
    struct page_site site = {node, breakdown->sites->len,
                             .facts = fact_site_of(builder->arena, pid, amount)};

    g_array_append_val(breakdown->sites, site);
}

/* The rows begin with a struct site_row. */
static struct page_breakdown *add_timeless(struct builder *builder, const char *name,
                                           const GArray *rows, const struct metric *metric)
{
    struct page_breakdown *breakdown = add_breakdown(
        builder, (struct breakdown_type){name, BY_PROCESS, .metrics = {metric->name}});

    for (guint i = 0; i < rows->len; i++) {
        const struct site_row *row = row_at(rows, i);

        add_timeless_site(builder, breakdown, row->pid,
                          page_stacks_add(builder->stacks, row, metric_has_types(metric)),
                          row->amount);
    }
    return breakdown;
}

static void add_metric(struct builder *builder, const struct metric *metric, const char *breakdown,
                       int value, const char *twin)
{
    json_array_append_new(
        builder->metrics,
        json_pack("{ss ss ss ss ss si ss ss* ss* ss* ss* sb sb sb}", "name",
                  twin == metric->name ? report_text(builder->report, "%s, old", twin)
                                       : metric->name,
                  "title", metric->title, "unit", metric->unit, "table", metric->table, "breakdown",
                  breakdown, "value", value, "verb", metric->verb, "origin", metric->origin, "deed",
                  metric->deed, "processKey", metric->process_key, "twin", twin, "isTraced",
                  metric->is_traced, "isClocked", metric->is_clocked, "isOfObjects",
                  metric->is_of_objects));
}

static void add_stacks(struct builder *builder, const struct stacks *stacks)
{
    const struct metric *metric = stacks->metric;

    FOR_EACH_ROW (const struct breakdown, broken, report_breakdowns(builder->report)) {
        if (g_strv_contains(broken->type->metrics, metric->name)) {
            add_metric(builder, metric, broken->type->name, metric->value, NULL);
            return;
        }
    }
    add_timeless(builder, metric->name, stacks->tables->sites, metric);
    add_metric(builder, metric, metric->name, metric->value, NULL);
}

/* Its first value is the old one, and its second the new. */
static void add_diff(struct builder *builder, const struct metric *metric)
{
    g_autoptr(CallTree) calls = call_tree_of(builder->report, metric);
    g_autofree uint32_t *nodes = g_new0(uint32_t, calls->nodes->len);
    struct page_breakdown *breakdown =
        add_breakdown(builder, (struct breakdown_type){metric->name, .metrics = {metric->name}});

    for (guint i = 1; i < calls->nodes->len; i++) {
        const struct call_node *node = row_at(calls->nodes, i);

        nodes[i] = page_stacks_child(builder->stacks, nodes[node->parent],
                                     g_array_index(calls->frames, struct frame, node->frame));
        if (node->self[SIDE_OLD] || node->self[SIDE_NEW])
            add_timeless_site(
                builder, breakdown, 0, nodes[i],
                (struct amount){.values = {node->self[SIDE_OLD], node->self[SIDE_NEW]}});
    }
    add_metric(builder, metric, metric->name, SIDE_NEW,
               report_text(builder->report, "%s, old", metric->name));
    add_metric(builder, metric, metric->name, SIDE_OLD, metric->name);
}

/* So that each row of a table without facts still leads to its own stack. */
static void add_rows_stacks(struct builder *builder, const struct table *table)
{
    const struct stacks *stacks = report_stacks(builder->report, table->type->metric);

    if (!table->type->has_sites || !stacks || report_more_rows(builder->report, table))
        return;

    struct placing placing = {table->type->name};
    struct placed placed = {
        ARENA_COPY(builder->arena, placing), table,
        ARENA_KEEP(builder->arena, g_array_new(false, false, sizeof(uint32_t)), g_array_unref)};

    for (uint32_t number = 1; number <= table->rows->len; number++)
        g_array_append_val(placed.rows, number);
    add_timeless(builder, report_text(builder->report, "%s rows", placing.table), table->rows,
                 stacks->metric)
        ->placed = g_array_append_val(ARENA_ROWS(builder->arena, placed), placed);
}

static uint32_t label_number(struct builder *builder, struct site_key key)
{
    void *word = GSIZE_TO_POINTER((uint64_t)key.pid << 32 | key.labels);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->label_numbers, word));

    if (!number) {
        number = g_array_append_val(builder->labels, key)->len;
        g_hash_table_insert(builder->label_numbers, word, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static json_t *labels_of(const struct builder *builder)
{
    const struct recording *recording = builder->report->recording;
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    json_t *list = json_array();

    /* After an exec, two of them have one PID. */
    FOR_EACH_ROW (const struct process_row, row, builder->report->processes)
        g_hash_table_insert(rows, GUINT_TO_POINTER(row->key),
                            GUINT_TO_POINTER(g_hash_table_size(rows) + 1));
    FOR_EACH_ROW (const struct site_key, key, builder->labels) {
        int number = GPOINTER_TO_INT(g_hash_table_lookup(rows, GUINT_TO_POINTER(key->pid)));
        const struct labels *labels = labels_at(recording->labels, key->labels);
        uint32_t tid = (uint32_t)labels->tid;
        json_t *names = json_array();
        const char *name = NULL;

        for (guint n = 0; tid && (name = threads_nth_name(recording->threads, key->pid, tid, n));
             n++)
            json_array_append_new(names, json_string(name));
        json_array_append_new(list,
                              json_pack("{si sI sI so ss* ss*}", "processRow", number - 1, "pid",
                                        integer(recording_pid(recording, key->pid)), "tid",
                                        integer(threads_real_id(recording->threads, tid)), "names",
                                        names, "route", labels->values[LABEL_ROUTE], "window",
                                        labels->values[LABEL_WINDOW]));
    }
    return list;
}

static json_t *placing_of(struct packer *packer, const struct placed *placed, const GArray *sites)
{
    json_t *sums = json_array();

    for (const struct sum *sum = placed->placing->sums; sum->key; sum++)
        json_array_append_new(sums, json_pack("{ss si sb}", "key", sum->key, "value", sum->value,
                                              "isTotal", sum->is_total));
    FOR_EACH_ROW (const struct page_site, site, sites)
        packer_add(packer, site->index < placed->rows->len
                               ? g_array_index(placed->rows, uint32_t, site->index)
                               : 0);
    return json_pack("{ss so so}", "table", placed->placing->table, "sums", sums, "rows",
                     packer_column(packer));
}

static json_t *breakdown_of(struct builder *builder, const struct page_breakdown *breakdown)
{
    struct packer *packer = builder->packer;
    const struct breakdown_type *type = &breakdown->type;
    const GArray *sites = breakdown->sites;
    json_t *placings = json_array();
    json_t *packed = json_pack("{ss si si si sb so}", "name", type->name, "dimensions",
                               type->dimensions, "rule", type->rule, "error", type->error,
                               "isForRoutes", type->is_for_routes, "placings", placings);
    g_autoptr(GPtrArray) facts = g_ptr_array_new();
    uint32_t last = 0;

    FOR_EACH_ROW (const struct page_site, site, sites) {
        packer_add(packer, site->node - last);
        last = site->node;
        g_ptr_array_add(facts, (void *)site->facts);
    }
    json_object_set_new(packed, "nodes", packer_column(packer));
    FOR_EACH_ROW (const struct page_site, site, sites)
        packer_add(packer, label_number(builder, site->facts->key));
    json_object_set_new(packed, "labels", packer_column(packer));
    FOR_EACH_ROW (const struct page_site, site, sites)
        packer_add(packer, integer(site->mark));
    json_object_set_new(packed, "marks", packer_column(packer));
    page_cells_pack(packer, facts, packed);
    for (guint i = 0; breakdown->placed && i < breakdown->placed->len; i++) {
        const struct placed *placed = row_at(breakdown->placed, i);

        if (placed->table)
            json_array_append_new(placings, placing_of(packer, placed, sites));
    }
    return packed;
}

static void add_all(struct builder *builder)
{
    const struct report *report = builder->report;

    if (report_is_diff(report)) {
        FOR_EACH_ROW (const struct stacks, stacks, report->sides[SIDE_NEW]->stacks)
            if (report_stacks(report->sides[SIDE_OLD], stacks->metric->name))
                add_diff(builder, stacks->metric);
        return;
    }
    FOR_EACH_ROW (const struct breakdown, broken, report_breakdowns(report))
        add_broken(builder, broken);
    FOR_EACH_ROW (const struct stacks, stacks, report->stacks)
        add_stacks(builder, stacks);
    FOR_EACH_ROW (const struct table, table, report->tables)
        add_rows_stacks(builder, table);
}

static json_t *round_ends_of(const struct fact_steps *steps)
{
    json_t *list = json_array();

    for (uint32_t step = 0; step < steps->count; step++)
        if (steps->round_ends_ns[step])
            json_array_append_new(list, json_integer(integer(steps->round_ends_ns[step])));
    return list;
}

json_t *page_facts(struct page *page)
{
    const struct fact_steps *steps = fact_store_steps(page->report->recording);
    g_autoptr(PageStacks) stacks = page_stacks_new(page->report);
    Arena *arena = arena_new();
    struct builder builder = {page->report,
                              page->packer,
                              arena,
                              stacks,
                              ARENA_ROWS(arena, page_breakdown),
                              arena_map(arena, NULL),
                              ARENA_ROWS(arena, site_key),
                              json_array()};
    g_autofree uint32_t *places = NULL;

    add_all(&builder);

    json_t *tree = page_stacks_pack(stacks, page->packer, &places), *breakdowns = json_array();

    FOR_EACH_ROW (const struct page_breakdown, breakdown, builder.breakdowns) {
        FOR_EACH_ROW (struct page_site, site, breakdown->sites)
            site->node = places[site->node];
        rows_sort(breakdown->sites, KEY(page_site, node, SMALLEST_FIRST));
        if (breakdown->sites->len)
            json_array_append_new(breakdowns, breakdown_of(&builder, breakdown));
    }

    json_t *facts =
        json_pack("{sI si so so so so so}", "stepNs", integer(steps->step_ns), "steps",
                  steps->count, "roundEndsNs", round_ends_of(steps), "tree", tree, "breakdowns",
                  breakdowns, "metrics", builder.metrics, "labels", labels_of(&builder));

    arena_free(arena);
    return facts;
}
