#include "diff.h"

#include "overview.h"

#include <allocbpf/units.h>

#define SAME_LENGTH 0.1 /* of the longer */

static const char *const side_keys[] = {"old", "new", "delta"};

const struct compared compared_types[] = {{"bytes", MEASURE_BYTES}, {"count", MEASURE_COUNT}, {0}};

const struct compared compared_methods[] = {{"self_bytes", MEASURE_BYTES},
                                            {"total_bytes", MEASURE_BYTES, true},
                                            {"self_count", MEASURE_COUNT},
                                            {"total_count", MEASURE_COUNT, true},
                                            {0}};

static uint64_t size_of_change(uint64_t old, uint64_t new)
{
    return MAX(old, new) - MIN(old, new);
}

static int compare_changes(const struct amount *a, const struct amount *b)
{
    int order = order_of(size_of_change(amount_weight(b[SIDE_OLD]), amount_weight(b[SIDE_NEW])),
                         size_of_change(amount_weight(a[SIDE_OLD]), amount_weight(a[SIDE_NEW])));

    return order ? order
                 : order_of(size_of_change(b[SIDE_OLD].count, b[SIDE_NEW].count),
                            size_of_change(a[SIDE_OLD].count, a[SIDE_NEW].count));
}

static int compare_rows(const void *left, const void *right)
{
    const struct change_row *a = left, *b = right;
    int order = compare_changes(a->self, b->self);

    order = order ? order : compare_changes(a->total, b->total);
    return order ? order : strcmp(a->name, b->name);
}

static void set_side(struct amount *sides, enum side side, struct amount amount)
{
    sides[side] = amount;
    for (int value = 0; value < MEASURE_KINDS; value++)
        sides[SIDE_DELTA].values[value] =
            sides[SIDE_NEW].values[value] - sides[SIDE_OLD].values[value];
}

const GArray *diff_match(struct report *report, const struct site_tables *old,
                         const struct site_tables *new, bool is_by_type)
{
    GArray *rows = ARENA_ROWS(report->arena, change_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);

    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct site_tables *tables = side == SIDE_OLD ? old : new;

        for (guint i = 0; tables && is_by_type && i < tables->types->len; i++) {
            const struct type_row *type = row_at(tables->types, i);
            struct change_row *row = row_named(rows, indexes, type->name);

            set_side(row->self, side, type->amount);
            set_side(row->total, side, type->amount);
        }
        for (guint i = 0; tables && !is_by_type && i < tables->methods->len; i++) {
            const struct method_row *method = row_at(tables->methods, i);
            struct change_row *row = row_named(rows, indexes, method->name);

            set_side(row->self, side, method->self);
            set_side(row->total, side, method->total);
        }
    }
    g_array_sort(rows, compare_rows);
    return rows;
}

/* The name, and then three columns for each figure. */
static const struct table_type *type_of_changes(struct report *report, const char *path,
                                                const struct compared *figures)
{
    struct table_type *type = ARENA_NEW(report->arena, table_type);
    struct table_column *column = type->columns;

    type->path = path;
    *column++ = (struct table_column){"name", "Name", UNIT_TEXT, FIELD(change_row, name)};
    for (; figures->key; figures++) {
        size_t sides = figures->is_total ? offsetof(struct change_row, total)
                                         : offsetof(struct change_row, self);

        for (size_t side = 0; side <= SIDE_DELTA; side++) {
            const char *key = report_text(report, "%s_%s", side_keys[side], figures->key);

            *column++ = (struct table_column){key,
                                              key,
                                              unit_of_value(figures->value),
                                              sides + side * sizeof(struct amount) +
                                                  figures->value * sizeof(uint64_t),
                                              sizeof(uint64_t),
                                              .is_change = side == SIDE_DELTA};
        }
    }
    return type;
}

void diff_list(struct report *report, const GArray *rows, const char *subjects, const char *unit,
               enum measure value)
{
    struct listing listing = {
        .figures = {{"delta_value", "change"}, {"old_value", "old"}, {"new_value", "new"}},
        .subject = "{name}",
        .is_ranked = true,
        .base = "old_value"};

    listing.type = type_of_changes(report, NULL, (struct compared[]){{"value", value}, {0}});
    for (listing.sign = 1; listing.sign >= -1; listing.sign -= 2) {
        listing.title = report_text(report, "%s that %s, in %s", subjects,
                                    listing.sign > 0 ? "grew" : "shrank", unit);
        report_add_listing(report, &listing, rows, 0);
    }
}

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

        if ((type->types || type->methods) && is_in_both(old, new, type))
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

static const GArray *changes_of(struct report *diff, const struct diff_type *type, bool is_by_type)
{
    return diff_match(diff, side_of(diff, SIDE_OLD, type), side_of(diff, SIDE_NEW, type),
                      is_by_type);
}

static const struct table_type *add_table(struct report *diff, const struct diff_type *type,
                                          bool is_by_type, const char *path)
{
    const struct table_type *table =
        type_of_changes(diff, path, is_by_type ? type->types : type->methods);

    report_add_table(diff, table, changes_of(diff, type, is_by_type));
    return table;
}

static void add_sum(struct report *diff, const struct diff_type *type, const struct compared *sum)
{
    enum unit unit = unit_of_value(sum->value);
    uint64_t old = side_of(diff, SIDE_OLD, type)->total.values[sum->value];
    uint64_t new = side_of(diff, SIDE_NEW, type)->total.values[sum->value];
    const uint64_t sides[] = {old, new, new - old};

    if (sum->label)
        report_add_line(diff, sum->label, "%s to %s: %s (%s)", human_number(unit, old).text,
                        human_number(unit, new).text, human_change(unit, change_of(old, new)).text,
                        human_ratio(old, new).text);
    for (size_t side = 0; sum->key && side <= SIDE_DELTA; side++)
        report_add_figure(diff,
                          report_text(diff, "%s.%s_%s", type->path, side_keys[side], sum->key),
                          unit, sides[side]);
}

static void compare(struct report *diff, const struct diff_type *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(type->sums); i++)
        add_sum(diff, type, &type->sums[i]);
    if (type->types_path)
        add_table(diff, type, true, type->types_path);
    if (type->methods_path)
        add_table(diff, type, false, type->methods_path);

    const GArray *changes = type->listing.subjects ? changes_of(diff, type, type->types) : NULL;

    if (changes)
        diff_list(diff, changes, type->listing.subjects, type->listing.unit, type->listing.value);
    if (type->explain)
        type->explain(diff, changes);
}

/* A launch is compared as a whole, however long it took. */
static bool is_a_slice(const struct report *report)
{
    const struct event_settings *settings = &report->recording->settings;

    return !settings->is_launch && !settings->is_from_mono && settings->modes != MODE_SNAPSHOT;
}

static void describe_sides(struct report *diff)
{
    const struct report *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
    double old_s = (double)old->duration_ns / (double)NS_PER_S;
    double new_s = (double)new->duration_ns / (double)NS_PER_S;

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
    if (is_a_slice(old) && is_a_slice(new) && ABS(old_s - new_s) > SAME_LENGTH * MAX(old_s, new_s))
        report_warn(diff,
                    "the old log covers %.2f s and the new one %.2f s. To compare like with "
                    "like, add --to %.2fs.",
                    old_s, new_s, MIN(old_s, new_s));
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
    diff->table =
        add_table(diff, type, type->types && !(asked && !strcmp(asked->name, "methods")), NULL);
}

struct report *diff_new(const struct report *old, const struct report *new,
                        const struct metric *metric, const struct table_type *table)
{
    struct report *diff = report_empty(new->recording, new->names);

    diff->sides[SIDE_OLD] = old;
    diff->sides[SIDE_NEW] = new;
    diff->metric = metric = metric ? metric : default_metric(old, new);
    describe_sides(diff);
    if (metric_has_types(metric))
        diff_list(diff, changes_of(diff, metric->diff, true), "Types", metric->unit, metric->value);
    if (!metric->diff->listing.subjects)
        diff_list(diff, changes_of(diff, metric->diff, false), "Methods", metric->unit,
                  metric->value);
    for (guint i = 0; i < new->comparables->len; i++) {
        const struct diff_type *type = g_array_index(new->comparables, struct comparable, i).type;

        if (is_in_both(old, new, type))
            compare(diff, type);
    }
    choose_table(diff, table);
    return diff;
}
