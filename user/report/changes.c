#include "changes.h"

#include "line_rows.h"

#include <math.h>

#define NORMAL_QUANTILE 1.96
#define LEAST_TIME_ERROR 0.1 /* no two runs of a machine are more alike */
#define ROWS_WITHIN_NOISE 3
#define LISTS_ON_A_SCREEN 2
#define ROWS_ON_A_SCREEN 5

const struct compared compared_types[] = {{"bytes", MEASURE_BYTES}, {"count", MEASURE_COUNT}, {0}};

const struct compared compared_methods[] = {{"self_bytes", MEASURE_BYTES},
                                            {"total_bytes", MEASURE_BYTES, true},
                                            {"self_count", MEASURE_COUNT},
                                            {"total_count", MEASURE_COUNT, true},
                                            {0}};

struct estimate estimate_of(struct amount amount, const struct bounds *bounds,
                            const struct yardstick *yardstick)
{
    enum measure value = yardstick->value;
    double figure = (double)amount.values[value];
    double low = (double)(value == MEASURE_BYTES ? bounds->bytes_low : bounds->count_low);
    double high = (double)(value == MEASURE_BYTES ? bounds->bytes_high : bounds->count_high);
    double events = (double)(amount.samples ? amount.samples : amount.count);
    double error = events ? NORMAL_QUANTILE / sqrt(events) : 0;

    if (unit_of_value(value) == UNIT_NS)
        error = hypot(error, LEAST_TIME_ERROR);
    else if (high)
        return (struct estimate){figure, MAX(figure - low, 0), MAX(high - figure, 0)};
    else if (!yardstick->is_by_chance)
        error = 0;
    return (struct estimate){figure, figure * error / (1 + error), figure * error};
}

static uint64_t whole_number(double number)
{
    return number < (double)INT64_MAX ? (uint64_t)llround(MAX(number, 0)) : INT64_MAX;
}

struct change change_between(struct estimate old, struct estimate new,
                             const struct yardstick *yardstick)
{
    static const char *const verdicts[] = {"less", "noise", "more"};
    double scale = yardstick->scale, expected = scale * old.figure;
    double chance = new.figure > expected ? hypot(scale * old.above, new.below)
                                          : hypot(scale * old.below, new.above);
    struct change change = {whole_number(expected), whole_number(new.figure)};

    change.delta = change_of(change.old, change.new);
    change.noise = whole_number(
        NOISE_WIDTH * hypot(hypot(chance, yardstick->grain), yardstick->error * expected) +
        yardstick->bias * expected);
    if ((uint64_t)ABS(change.delta) > change.noise)
        change.direction = change.delta > 0 ? 1 : -1;
    change.verdict = verdicts[change.direction + 1];
    return change;
}

const char *change_text(const struct report *report, struct change change)
{
    struct human noise = human_error(change.old ? (double)change.noise / (double)change.old : 0);

    return report_text(report, "%s%s%s", human_ratio(change.old, change.new).text,
                       *noise.text ? " " : "", noise.text);
}

static void add_estimate(struct estimate *sum, struct estimate more)
{
    *sum = (struct estimate){sum->figure + more.figure, hypot(sum->below, more.below),
                             hypot(sum->above, more.above)};
}

static void add_side(struct amount *sides, enum side side, struct amount amount)
{
    amount_add(&sides[side], amount);
    for (int value = 0; value < MEASURE_KINDS; value++)
        sides[SIDE_DELTA].values[value] =
            sides[SIDE_NEW].values[value] - sides[SIDE_OLD].values[value];
}

static void add_method(struct change_row *row, enum side side, const struct method_row *method,
                       const struct yardstick *yardstick)
{
    row->is_on[side] = true;
    add_side(row->self, side, method->self);
    add_side(row->total, side, method->total);
    add_estimate(&row->own[side], estimate_of(method->self, &method->self_bounds, yardstick));
    add_estimate(&row->whole[side], estimate_of(method->total, &method->total_bounds, yardstick));
}

static void add_flat(struct change_row *row, enum side side, struct amount amount,
                     struct bounds bounds, const struct yardstick *yardstick)
{
    add_method(row, side, &(struct method_row){NULL, amount, amount, bounds, bounds}, yardstick);
}

static int compare_rows(const void *left, const void *right)
{
    const struct change_row *a = left, *b = right;
    const int64_t firsts[] = {a->change.delta, (int64_t)a->self[SIDE_DELTA].count,
                              a->total_change.delta, (int64_t)a->total[SIDE_DELTA].count};
    const int64_t seconds[] = {b->change.delta, (int64_t)b->self[SIDE_DELTA].count,
                               b->total_change.delta, (int64_t)b->total[SIDE_DELTA].count};

    for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
        if (ABS(firsts[i]) != ABS(seconds[i]))
            return ABS(firsts[i]) > ABS(seconds[i]) ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

/* What a sampled log lacks may be among what it has no name for. How much that is, is chance. */
static void allow_for_nameless(GArray *rows, enum side side)
{
    double nameless = 0;

    FOR_EACH_ROW (struct change_row, row, rows) {
        if (strcmp(row->name, NAME_UNKNOWN) != 0)
            continue;
        nameless += row->own[side].figure;
        row->own[side].below = row->whole[side].below = row->own[side].figure;
    }
    FOR_EACH_ROW (struct change_row, row, rows)
        if (!row->is_on[side])
            row->own[side].above = row->whole[side].above = nameless;
}

static GArray *judge(GArray *rows, const struct yardstick *usual)
{
    for (enum side side = 0; usual->grain > 0 && side < SIDE_COUNT; side++)
        allow_for_nameless(rows, side);
    FOR_EACH_ROW (struct change_row, row, rows) {
        const double *own = usual->scales ? g_hash_table_lookup(usual->scales, row->name) : NULL;
        const double *bias = usual->biases ? g_hash_table_lookup(usual->biases, row->name) : NULL;
        struct yardstick yardstick = *usual;

        yardstick.bias = bias ? *bias : usual->bias;
        yardstick.scale = own ? *own : usual->scales ? 1 : usual->scale;
        row->change = change_between(row->own[SIDE_OLD], row->own[SIDE_NEW], &yardstick);
        row->total_change = change_between(row->whole[SIDE_OLD], row->whole[SIDE_NEW], &yardstick);
        row->verdict =
            (row->change.old || row->change.new ? row->change : row->total_change).verdict;
        row->status = row->reason = "";
    }
    g_array_sort(rows, compare_rows);
    return rows;
}

GArray *changes_by_name(struct report *report, const struct site_tables *old,
                        const struct site_tables *new, bool is_by_type,
                        const struct yardstick *yardstick)
{
    GArray *rows = ARENA_ROWS(report->arena, change_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct site_tables *tables = side == SIDE_OLD ? old : new;

        for (guint i = 0; tables && is_by_type && i < tables->types->len; i++) {
            const struct type_row *type = row_at(tables->types, i);

            add_flat(row_named(rows, indexes, type->name), side, type->amount, type->bounds,
                     yardstick);
        }
        for (guint i = 0; tables && !is_by_type && i < tables->methods->len; i++) {
            const struct method_row *method = row_at(tables->methods, i);

            add_method(row_named(rows, indexes, method->name), side, method, yardstick);
        }
    }
    return judge(rows, yardstick);
}

/* Names have no control characters. */
static const char *key_of(struct report *report, const struct report *side,
                          const struct charge *charge)
{
    return report_text(report, "%s\n%s\n%s", charge->id,
                       name_table_in_source(side->names, charge->method),
                       name_table_in_source(side->names, charge->type));
}

/* A line with the very amount of an old one has only moved. `olds` has struct charge. */
static double growth_at(const struct charge *new, const GPtrArray *olds, double scale)
{
    double growth = (double)new->amount.bytes;

    for (guint i = 0; olds && i < olds->len; i++) {
        const struct charge *old = olds->pdata[i];

        if (old->amount.bytes == new->amount.bytes && old->amount.count == new->amount.count)
            return -INFINITY;
        if (old->line == new->line)
            growth = (double)new->amount.bytes - scale *(double)old->amount.bytes;
    }
    return growth;
}

static void place_at(struct report *report, struct change_row *row, const struct charge *charge)
{
    row->name = charge->method;
    row->id = charge->id;
    row->type = charge->type;
    row->file = charge->file;
    row->line = charge->line;
    row->place = line_place(report, charge->file, charge->line);
}

#define MAX_LINES_OF_A_SITE 256 /* that are told apart */

GArray *changes_by_site(struct report *report, const struct report *old_report, const GArray *old,
                        const struct report *new_report, const GArray *new,
                        const struct yardstick *yardstick)
{
    GArray *rows = ARENA_ROWS(report->arena, change_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) growths = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    FOR_EACH_ROW (struct charge, charge, old) {
        const char *key = key_of(report, old_report, charge);
        struct change_row *row = row_named(rows, indexes, key);
        GPtrArray *olds = g_hash_table_lookup(lines, key);

        if (!olds) {
            g_hash_table_insert(lines, (char *)key, olds = g_ptr_array_new());
            place_at(report, row, charge);
        }
        if (olds->len < MAX_LINES_OF_A_SITE)
            g_ptr_array_add(olds, charge);
        add_flat(row, SIDE_OLD, charge->amount, charge->bounds, yardstick);
    }
    FOR_EACH_ROW (const struct charge, charge, new) {
        const char *key = key_of(report, new_report, charge);
        struct change_row *row = row_named(rows, indexes, key);
        double *most = find_or_add_word(growths, (uintptr_t)key, sizeof(*most));
        double growth = growth_at(charge, g_hash_table_lookup(lines, key), yardstick->scale);

        if (!row->is_on[SIDE_NEW] || growth > *most) {
            *most = growth;
            place_at(report, row, charge);
        }
        add_flat(row, SIDE_NEW, charge->amount, charge->bounds, yardstick);
    }
    return judge(rows, yardstick);
}

#define COLUMN(key, label, unit, member, ...)                                                      \
    ((struct table_column){key, label, unit, FIELD(change_row, member), __VA_ARGS__})

static struct table_column *add_figure(struct report *report, struct table_column *column,
                                       const struct compared *figure)
{
    static const char *const side_keys[] = {"old", "new", "delta"};
    size_t sides =
        figure->is_total ? offsetof(struct change_row, total) : offsetof(struct change_row, self);

    for (size_t side = 0; side <= SIDE_DELTA; side++)
        *column++ = (struct table_column){
            report_text(report, "%s_%s", side_keys[side], figure->key),
            "",
            unit_of_value(figure->value),
            sides + side * sizeof(struct amount) + figure->value * sizeof(uint64_t),
            sizeof(uint64_t),
            .is_change = side == SIDE_DELTA};
    return column;
}

struct table_type *changes_table(struct report *report, const struct compared *figures,
                                 enum measure value, bool is_of_sites)
{
    struct table_type *type = ARENA_NEW(report->arena, table_type);
    struct table_column *column = type->columns;
    enum unit unit = unit_of_value(value);
    bool has_totals = false;

    type->finding =
        (struct table_finding){is_of_sites ? "{method}{place} changed by {scaled_delta} of {type}."
                                           : "{name} changed by {scaled_delta}, to {scaled_new}.",
                               .by = "scaled_delta"};
    if (is_of_sites) {
        *column++ = COLUMN("method", "Method", UNIT_TEXT, name);
        *column++ = COLUMN("file", "File", UNIT_FILE, file);
        *column++ = COLUMN("line", "Line", UNIT_LINE, line);
        *column++ = COLUMN("type", "Type", UNIT_TEXT, type);
        *column++ = COLUMN("id", "Window", UNIT_TEXT, id, .modes = MODE_WINDOW);
        *column++ = COLUMN("place", NULL, UNIT_TEXT, place);
    } else {
        *column++ = COLUMN("name", "Name", UNIT_TEXT, name);
    }
    for (; figures->key; figures++) {
        column = add_figure(report, column, figures);
        has_totals |= figures->is_total;
    }
    *column++ = COLUMN("verdict", "Verdict", UNIT_WORD, verdict);
    *column++ = COLUMN("scaled_delta", "Change", unit, change.delta, .is_change = true);
    *column++ = COLUMN("noise", "Noise", unit, change.noise, NO_TOTAL);
    *column++ = COLUMN("scaled_old", "Old", unit, change.old);
    *column++ = COLUMN("scaled_new", "New", unit, change.new);
    if (has_totals)
        *column++ = COLUMN("total_verdict", "With callees", UNIT_WORD, total_change.verdict);
    *column++ = COLUMN("status", NULL, UNIT_WORD, status);
    *column = COLUMN("reason", NULL, UNIT_TEXT, reason);
    return type;
}

static void list_direction(struct report *report, struct listing listing, const GArray *rows,
                           int direction)
{
    GArray *picked = ARENA_ROWS(report->arena, change_row);
    bool has_noise = false;

    FOR_EACH_ROW (const struct change_row, row, rows) {
        if (row->change.direction != direction || !row->change.delta)
            continue;
        g_array_append_vals(picked, row, 1);
        has_noise |= row->change.noise > 0;
    }
    if (has_noise)
        listing.figures[3] = (struct listed){"noise", "noise"};
    listing.is_of_growth = picked->len &&
                           ((struct change_row *)row_at(picked, 0))->change.delta > 0 &&
                           (direction || !listing.subject);
    listing.most_rows = direction ? 0 : ROWS_WITHIN_NOISE;
    report_add_listing(report, &listing, picked, 0);
}

void changes_list(struct report *report, const GArray *rows, const char *subjects, const char *unit,
                  enum measure value)
{
    static const struct {
        int direction;
        const char *words;
    } parts[] = {{1, "that grew"}, {-1, "that shrank"}, {0, "within the noise"}};
    static const struct listed site_names[] = {
        {"place", "line"}, {"method", "method"}, {"type", "type"}};
    bool is_of_sites = rows->len && ((const struct change_row *)row_at(rows, 0))->type;
    struct listing listing = {
        .type = changes_table(report, (struct compared[]){{0}}, value, is_of_sites),
        .figures = {{"scaled_delta", "change"}, {"scaled_old", "old"}, {"scaled_new", "new"}},
        .subject = is_of_sites ? NULL : "{name}",
        .is_ranked = true,
        .base = "scaled_old"};

    if (is_of_sites)
        memcpy(listing.names, site_names, sizeof(site_names));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        listing.title = report_text(report, "%s %s, in %s", subjects, parts[i].words, unit);
        list_direction(report, listing, rows, parts[i].direction);
    }
}

void changes_explain(struct report *report)
{
    for (guint i = 0, count = report->listings->len, left = LISTS_ON_A_SCREEN; i < count && left;
         i++) {
        struct listing listing = g_array_index(report->listings, struct listing, i);

        if (!listing.is_of_growth)
            continue;
        listing.most_rows = ROWS_ON_A_SCREEN;
        listing.is_of_verdict = listing.counts_rest = true;
        report_add_listing(report, &listing, listing.rows, 0);
        left--;
    }
}
