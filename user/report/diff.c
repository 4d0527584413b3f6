#include "diff.h"

#include "basis.h"
#include "growth.h"
#include "overview.h"

#include <math.h>

#define UNSEEN_SAMPLES 3 /* the most that a row may be worth, at 95%, and still get none */
#define NOTABLE_MIX 0.1
#define LEAST_SAMPLED_ERROR 0.01 /* an interval leaves out the runtime's own variation */

static const char *const side_keys[] = {"old", "new", "delta"};

/* NULL if the report has none. */
static const struct comparable *comparable_in(const struct report *report,
                                              const struct diff_type *type)
{
    FOR_EACH_ROW (const struct comparable, comparable, report->comparables)
        if (comparable->type == type)
            return comparable;
    return NULL;
}

static bool is_in_both(const struct report *old, const struct report *new,
                       const struct diff_type *type)
{
    const struct comparable *before = comparable_in(old, type), *after = comparable_in(new, type);

    return before && after && !before->is_lacking && !after->is_lacking;
}

bool diff_is_possible(const struct report *old, const struct report *new)
{
    for (guint i = 0; i < new->comparables->len; i++) {
        const struct diff_type *type = g_array_index(new->comparables, struct comparable, i).type;

        if ((type->types || type->methods || old->modes == new->modes) &&
            is_in_both(old, new, type))
            return true;
    }
    return false;
}

/* NULL if that side has none. */
static const struct site_tables *side_of(const struct report *diff, enum side side,
                                         const struct diff_type *type)
{
    const struct comparable *comparable = comparable_in(diff->sides[side], type);

    return comparable ? comparable->tables : NULL;
}

static double sample_worth(const struct report *diff, enum side side, const struct diff_type *type,
                           enum measure value)
{
    const struct site_tables *tables = side_of(diff, side, type);

    if (!tables || !tables->total.samples || !tables->total_bounds.bytes_high ||
        !diff->sides[side]->is_sampled)
        return 0;
    return (double)tables->total.values[value] / (double)tables->total.samples;
}

/* For its rows, or else for its sum. The scale is made for the sum of allocated bytes, so all else
 * may go by another mix. */
static struct yardstick yardstick_of(struct report *diff, const struct diff_type *type,
                                     enum measure value, bool is_for_rows)
{
    const struct report *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
    const struct basis *basis = &diff->basis;
    const struct site_tables *tables = side_of(diff, SIDE_NEW, type);
    struct yardstick yardstick = {value, diff_scale(diff, type), type->least_error,
                                  .is_by_chance = type->is_by_chance};

    if ((old->is_sampled || new->is_sampled) &&
        (type->part_of || (tables && tables->total_bounds.bytes_high)))
        yardstick.error = hypot(yardstick.error, LEAST_SAMPLED_ERROR);
    if (is_for_rows)
        yardstick.grain =
            UNSEEN_SAMPLES * MAX(yardstick.scale * sample_worth(diff, SIDE_OLD, type, value),
                                 sample_worth(diff, SIDE_NEW, type, value));
    if (type->scaling == SCALING_BY_WINDOW && is_for_rows) {
        yardstick.scales =
            ARENA_KEEP(diff->arena, basis_part_scales(old, new, BASIS_WINDOW), g_hash_table_unref);
    } else if (type->part_of && value == MEASURE_BYTES && (old->is_sampled || new->is_sampled)) {
        yardstick.biases =
            ARENA_KEEP(diff->arena, basis_route_biases(basis, old, new), g_hash_table_unref);
    } else if (type->scaling == SCALING_BY_BASIS) {
        yardstick.error = hypot(yardstick.error, basis->error);
        yardstick.bias = basis->bias +
                         (!is_for_rows && type->charges && value == MEASURE_BYTES ? 0 : basis->mix);
        yardstick.is_by_chance |= basis->kind == BASIS_SECOND || basis->kind == BASIS_REQUEST;
    }
    return yardstick;
}

static GArray *changes_of(struct report *diff, const struct diff_type *type, bool is_by_type,
                          enum measure value)
{
    struct yardstick yardstick = yardstick_of(diff, type, value, true);
    const struct site_tables *sides[] = {side_of(diff, SIDE_OLD, type),
                                         side_of(diff, SIDE_NEW, type)};

    if (type->pair)
        type->pair(diff, sides);
    return changes_by_name(diff, sides[SIDE_OLD], sides[SIDE_NEW], is_by_type, &yardstick);
}

static GArray *site_changes_of(struct report *diff, const struct diff_type *type,
                               enum measure value)
{
    const struct report *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
    struct yardstick yardstick = yardstick_of(diff, type, value, true);

    return changes_by_site(diff, old, type->charges(diff, old), new, type->charges(diff, new),
                           &yardstick);
}

static struct change change_of_sum(struct report *diff, const struct diff_type *type,
                                   enum measure value)
{
    struct yardstick yardstick = yardstick_of(diff, type, value, false);
    struct estimate sides[SIDE_COUNT] = {0};

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct site_tables *tables = side_of(diff, side, type);

        if (tables)
            sides[side] = estimate_of(tables->total, &tables->total_bounds, &yardstick);
    }
    return change_between(sides[SIDE_OLD], sides[SIDE_NEW], &yardstick);
}

/* The page shows the table that it is given a title for. */
static struct table_type *add_table(struct report *diff, struct table_type *table,
                                    const GArray *rows, const char *title)
{
    table->title = title;
    table->name = title ? report_text(diff, "table-%u", diff->tables->len) : NULL;
    report_add_table(diff, table, rows);
    return table;
}

/* In the page its rows lead to their stacks, and have totals if its sum is one. */
static struct table_type *link_table(const struct report *diff, const struct diff_type *type,
                                     struct table_type *table)
{
    FOR_EACH_ROW (const struct stacks, stacks, diff->sides[SIDE_NEW]->stacks)
        if (stacks->metric->diff == type && !table->metric)
            table->metric = stacks->metric->name;
    table->weight = type->sums[0].label ? "scaled_delta" : NULL;
    table->is_in_order = true;
    return table;
}

static struct table_type *add_rows(struct report *diff, const struct diff_type *type,
                                   bool is_by_type, const char *title)
{
    const struct compared *figures = is_by_type ? type->types : type->methods;
    enum measure value = type->sums[0].label ? type->sums[0].value : figures->value;

    return add_table(diff, link_table(diff, type, changes_table(diff, figures, value, false)),
                     changes_of(diff, type, is_by_type, value), title);
}

static struct table_type *add_sites(struct report *diff, const struct diff_type *type,
                                    const char *title)
{
    return add_table(
        diff, link_table(diff, type, changes_table(diff, type->types, type->types->value, true)),
        site_changes_of(diff, type, type->types->value), title);
}

static const char *title_of(const struct report *diff, const struct diff_type *type,
                            const char *subjects)
{
    return type->types && type->methods ? report_text(diff, "%s: %s", type->title, subjects)
                                        : type->title;
}

static void add_sum(struct report *diff, const struct diff_type *type, const struct compared *sum)
{
    enum unit unit = unit_of_value(sum->value);
    uint64_t old = side_of(diff, SIDE_OLD, type)->total.values[sum->value];
    uint64_t new = side_of(diff, SIDE_NEW, type)->total.values[sum->value];
    const uint64_t sides[] = {old, new, new - old};
    struct change change = change_of_sum(diff, type, sum->value);

    if (sum->label && (old || new || type == diff->metric->diff))
        report_add_line(diff, sum->label, "%s to %s: %s (%s)%s",
                        human_number(unit, change.old).text, human_number(unit, change.new).text,
                        human_change(unit, change.delta).text, change_text(diff, change),
                        change.delta && !change.direction ? ", within the noise" : "");
    for (size_t side = 0; sum->key && side <= SIDE_DELTA; side++)
        report_add_figure(diff,
                          report_text(diff, "%s.%s_%s", type->path, side_keys[side], sum->key),
                          unit, sides[side]);
    if (sum->key && sum == type->sums)
        report_add_cell(diff, report_text(diff, "%s.verdict", type->path), UNIT_WORD,
                        (union cell){.text = change.verdict});
}

static void compare(struct report *diff, const struct diff_type *type, GArray *parts)
{
    guint first = diff->tables->len;

    for (size_t i = 0; i < G_N_ELEMENTS(type->sums); i++)
        add_sum(diff, type, &type->sums[i]);
    if (type->charges)
        add_sites(diff, type, title_of(diff, type, "sites"))->path =
            report_text(diff, "%s.sites", type->path);
    if (type->types) {
        struct table_type *table = add_rows(diff, type, true, title_of(diff, type, "types"));

        table->path = type->types_path;
        if (type->part_of && !g_strcmp0(type->part_of, diff->metric->diff->path)) {
            table->cases = type->part;
            table->is_leading = true;
            g_array_append_vals(parts, row_at(diff->tables, diff->tables->len - 1), 1);
        }
    }
    if (type->methods)
        add_rows(diff, type, false, title_of(diff, type, "methods"))->path = type->methods_path;
    if (type->explain)
        type->explain(diff);
    if (type->title) /* "Routes: p50" is among "Routes" */
        report_set_view(diff, first,
                        report_text(diff, "%.*s", (int)strcspn(type->title, ":"), type->title));
}

static void list_own(struct report *diff, const struct diff_type *type)
{
    if (type->listing.subjects)
        changes_list(diff, changes_of(diff, type, type->types, type->listing.value),
                     type->listing.subjects, type->listing.unit, type->listing.value);
}

static void list_metric(struct report *diff)
{
    const struct metric *metric = diff->metric;
    const struct diff_type *type = metric->diff;

    if (type->charges && is_in_both(diff->sides[SIDE_OLD], diff->sides[SIDE_NEW], type))
        changes_list(diff, site_changes_of(diff, type, metric->value), "Allocation sites",
                     metric->unit, metric->value);
    if (metric_has_types(metric))
        changes_list(diff, changes_of(diff, type, true, metric->value), "Types", metric->unit,
                     metric->value);
    if (!type->listing.subjects)
        changes_list(diff, changes_of(diff, type, false, metric->value), "Methods", metric->unit,
                     metric->value);
}

static void describe_basis(struct report *diff)
{
    const struct basis *basis = &diff->basis;
    const struct report *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];

    report_add_cell(diff, "basis", UNIT_WORD, (union cell){.text = basis_name(basis->kind)});
    report_add_cell(diff, "scale", UNIT_PERCENT, (union cell){.percent = basis->scale});
    report_add_line(diff, "Compared", "%s %s", basis->kind == BASIS_TOTAL ? "in" : "per",
                    basis_name(basis->kind));
    if (old->load.counts[basis->kind])
        report_extend_line(diff, ", of %s and %s", human_count(old->load.counts[basis->kind]).text,
                           human_count(new->load.counts[basis->kind]).text);
    if (basis->scale != 1)
        report_extend_line(diff, ". Old sums are multiplied by %.4g, to match", basis->scale);
    if (basis->kind == BASIS_REQUEST && basis->mix > NOTABLE_MIX)
        report_add_line(diff, "",
                        "the mix of routes differs, so add --route to compare one's sites");
}

static void describe_sides(struct report *diff)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct report *report = diff->sides[side];
        g_autofree char *title = report_title(report);

        report_add_line(diff, side == SIDE_OLD ? "Old" : "New", "%s of %s%s",
                        human_time(report->duration_ns).text, title,
                        report->is_sampled ? ", estimated from samples" : "");
        for (guint i = 0; i < report->warnings->len; i++)
            report_warn(diff, "in the %s log, %s", side_keys[side],
                        (const char *)report->warnings->pdata[i]);
    }
    overview_add_filters(diff);
    describe_basis(diff);
}

/* The new report's own. If the old one lacks that, one that the diff lists anyway comes first. */
static const struct metric *default_metric(const struct report *old, const struct report *new)
{
    for (guint i = 0; !report_stacks(old, new->metric->name) && i < new->stacks->len; i++) {
        const struct metric *metric = g_array_index(new->stacks, struct stacks, i).metric;

        if (metric->diff->listing.subjects && is_in_both(old, new, metric->diff))
            return metric;
    }
    return new->metric;
}

/* A table with a diff of its own, or else the metric's types or methods. */
static void choose_table(struct report *diff, const struct table_type *asked)
{
    const struct report *new = diff->sides[SIDE_NEW];
    const struct table_type *table = report_table_for(new, diff->metric, asked);
    const struct stacks *stacks = report_stacks(new, table->metric);
    const struct diff_type *type =
        (metric_has_types(diff->metric) || !stacks ? diff->metric : stacks->metric)->diff;

    FOR_EACH_ROW (const struct comparable, comparable, new->comparables)
        if (!g_strcmp0(comparable->type->table, table->name))
            type = comparable->type;
    if (table->has_source && type->charges)
        diff->table = add_sites(diff, type, NULL);
    else
        diff->table =
            add_rows(diff, type, type->types && !(asked && !strcmp(asked->name, "methods")), NULL);
}

struct report *diff_new(const struct report *old, const struct report *new,
                        const struct metric *metric, const struct table_type *table)
{
    struct report *diff = report_empty(new->recording, new->names);
    g_autoptr(GArray) parts = ROWS_OF(table);

    diff->sides[SIDE_OLD] = old;
    diff->sides[SIDE_NEW] = new;
    diff->modes &= ~(mode_set)MODE_WINDOW; /* its sites are not told apart by them */
    diff->metric = metric = metric ? metric : default_metric(old, new);
    diff->basis = basis_of(old, new);
    describe_sides(diff);
    FOR_EACH_ROW (const struct comparable, each, new->comparables)
        if (is_in_both(old, new, each->type) && each->type->part_of)
            list_own(diff, each->type);
    list_metric(diff);
    FOR_EACH_ROW (const struct comparable, each, new->comparables) {
        if (!is_in_both(old, new, each->type))
            continue;
        if (!each->type->part_of)
            list_own(diff, each->type);
        compare(diff, each->type, parts);
    }
    growth_judge(diff, change_of_sum(diff, metric->diff, metric->value),
                 is_in_both(old, new, metric->diff), parts);
    if (diff->verdict.status == LIMITS_BROKEN)
        changes_explain(diff);
    choose_table(diff, table);
    return diff;
}
