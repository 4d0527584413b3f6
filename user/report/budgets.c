#include "budgets.h"

#include "changes.h"
#include "upkeep.h"

#define NAMED_IDS 5
#define SITES_OF_AN_ID 5
#define IDS_ON_A_SCREEN 5

// clang-format off
const struct table_type ids_table = {
    "budgets", "limits.windows", "Budgets",
    {{"id", "Id", UNIT_TEXT, FIELD(id_row, id)},
     {"status", "Status", UNIT_WORD, FIELD(id_row, status)},
     {"windows", "Windows", UNIT_COUNT, FIELD(id_row, windows)},
     {"count", "Objects", UNIT_COUNT, FIELD(id_row, judged.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(id_row, judged.bytes)},
     {"largest_bytes", "Largest", UNIT_BYTES, FIELD(id_row, largest_bytes), NO_TOTAL},
     {"compared_bytes", "Compared", UNIT_BYTES, FIELD(id_row, compared_bytes)},
     {"baseline_bytes", "Baseline", UNIT_BYTES, FIELD(id_row, baseline_bytes)},
     {"reason", NULL, UNIT_TEXT, FIELD(id_row, reason)}},
    .cases = "window", .is_leading = true, .weight = "bytes", .is_in_order = true,
    .subject = "limit on windows",
    .advice = "add --window and a limit"};

static const struct listing over_baseline = {
    "Window ids over their baseline", &ids_table, {{"compared_bytes", "bytes"},
    {"baseline_bytes", "baseline"}}, .heading = "id", .subject = "{id}",
    .most_rows = IDS_ON_A_SCREEN, .is_of_verdict = true, .counts_rest = true};

static const struct listing over_limit = {
    "Window ids with a window over the limit", &ids_table, {{"largest_bytes", "largest"}},
    .heading = "id", .subject = "{id}", .is_ranked = true, .most_rows = IDS_ON_A_SCREEN,
    .is_of_verdict = true, .counts_rest = true};

static const struct listing by_growth = {
    "Allocation sites that grew", NULL, {{"scaled_delta", "change"}, {"scaled_old", "old"},
    {"scaled_new", "new"}}, .names = {{"place", "line"}, {"method", "method"}, {"type", "type"},
    {"id", "window"}}, .is_ranked = true, .is_of_verdict = true, .counts_rest = true};
// clang-format on

struct judging {
    struct report *report;
    const struct rules *rules;
    GHashTable *indexes;   /* of the tally's ids, for row_named */
    GHashTable *grown_ids; /* a set of those over their baseline. "" stands for the total */
};

static const char *id_of(const struct judged_entry *entry)
{
    return entry->id ? entry->id : "";
}

static struct id_row *row_of(const struct judging *judging, const char *id)
{
    return row_named(judging->report->tally.ids, judging->indexes, id);
}

/* Returns the most bytes in any window. */
static uint64_t judge_windows(const struct judging *judging)
{
    g_autoptr(GHashTable) sums =
        g_hash_table_new_full(site_key_hash, site_keys_equal, g_free, NULL);
    const GArray *entries = judging->report->tally.entries;
    uint64_t largest = 0;

    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH_ROW (struct judged_entry, entry, entries) {
            struct site *sum = site_set_get(
                sums, (struct site_key){entry->key.pid, .detail = entry->window}, sizeof(*sum));
            struct id_row *row = row_of(judging, id_of(entry));

            if (!pass)
                amount_add(&sum->amount, entry->amount);
            row->largest_bytes = MAX(row->largest_bytes, sum->amount.bytes);
            largest = MAX(largest, sum->amount.bytes);
            entry->is_at_fault |= sum->amount.bytes > judging->rules->window_bytes.most;
        }
    }
    return largest;
}

static void add_charge(void *sum, const void *more)
{
    amount_add(&((struct charge *)sum)->amount, ((const struct charge *)more)->amount);
}

/* The entries of `side` that are not in `upkeep`, by line. Without that set, those at fault. */
static GArray *charges_of(struct report *report, const struct report *side, GHashTable *upkeep)
{
    GArray *charges = ARENA_ROWS(report->arena, charge);

    FOR_EACH_ROW (const struct judged_entry, entry, side->tally.entries) {
        if (upkeep ? g_hash_table_contains(upkeep, entry) : !entry->is_at_fault)
            continue;

        struct located_frame frame = name_table_charged(side->names, entry->key.stack, NULL);
        struct charge charge = {id_of(entry),
                                frame.name,
                                name_table_type(side->names, entry->key.type),
                                frame.location->file,
                                frame.location->line,
                                entry->amount};

        g_array_append_val(charges, charge);
    }
    rows_join(charges, rows_compare,
              ORDER(KEY(charge, id, ALPHABETICAL), KEY(charge, method, ALPHABETICAL),
                    KEY(charge, type, ALPHABETICAL), KEY(charge, line, SMALLEST_FIRST)),
              add_charge);
    return charges;
}

static void warn_of_ids(struct report *report, const char *status, const char *words)
{
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;

    FOR_EACH_ROW (const struct id_row, row, report->tally.ids)
        if (!g_strcmp0(row->status, status) && count++ < NAMED_IDS)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", row->id);
    if (count)
        report_warn(report, "%s %s: %s%s", human_counted(count, "window id").text, words,
                    names->str, count > NAMED_IDS ? " and more" : "");
}

/* Where a log does not list its ids, one that it lacks is taken to have allocated nothing. Returns
 * how many are compared. */
static unsigned match_ids(const struct judging *judging)
{
    struct tally *tally = &judging->report->tally;
    const struct tally *old = &judging->rules->baseline->tally;
    guint own = tally->ids->len;
    g_autoptr(GHashTable) olds = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned compared = 0;

    FOR_EACH_ROW (const struct id_row, row, old->ids) {
        g_hash_table_add(olds, (char *)row->id);
        row_of(judging, row->id);
    }
    for (guint i = 0; i < tally->ids->len; i++) {
        struct id_row *row = row_at(tally->ids, i);

        if (i >= own && tally->has_all_ids)
            row->status = "missing";
        else if (old->has_all_ids && !g_hash_table_contains(olds, row->id))
            row->status = "new";
        else
            compared++;
    }
    return compared;
}

static void explain_growth(const struct judging *judging, const GArray *changes)
{
    struct report *report = judging->report;
    GArray *ids = ARENA_ROWS(report->arena, id_row), *grown = ARENA_ROWS(report->arena, change_row);
    struct table_type *type = changes_table(report, compared_types, MEASURE_BYTES, true);
    struct listing listing = by_growth;

    FOR_EACH_ROW (const struct id_row, row, report->tally.ids)
        if (*row->id && g_hash_table_contains(judging->grown_ids, row->id))
            g_array_append_vals(ids, row, 1);
    FOR_EACH_ROW (const struct change_row, row, changes)
        if (row->change.direction > 0 && g_hash_table_contains(judging->grown_ids, row->id))
            g_array_append_vals(grown, row, 1);
    type->name = "grown";
    type->path = "limits.grown";
    type->title = by_growth.title;
    type->is_leading = true;
    report_add_table(report, type, grown);
    report_add_listing(report, &over_baseline, ids, 0);
    listing.type = type;
    report_add_listing(report, &listing, grown, 0);
}

static const GArray *judge_baseline(const struct judging *judging, GString *text, GPtrArray *doubts)
{
    struct report *report = judging->report;
    const struct report *baseline = judging->rules->baseline;
    g_autoptr(GHashTable) upkeep = upkeep_find(baseline, report);
    const GArray *old = charges_of(report, baseline, upkeep);
    const GArray *new = charges_of(report, report, upkeep);
    double percent = judging->rules->tolerance.percent;
    bool has_windows = report->modes & MODE_WINDOW;
    unsigned compared = has_windows ? match_ids(judging) : 1;

    FOR_EACH_ROW (const struct charge, charge, old)
        saturating_add(&row_of(judging, charge->id)->baseline_bytes, charge->amount.bytes);
    FOR_EACH_ROW (const struct charge, charge, new)
        saturating_add(&row_of(judging, charge->id)->compared_bytes, charge->amount.bytes);
    FOR_EACH_ROW (const struct id_row, row, report->tally.ids)
        if (!row->status && (double)change_of(row->baseline_bytes, row->compared_bytes) >
                                percent / 100 * (double)row->baseline_bytes)
            g_hash_table_add(judging->grown_ids, (char *)row->id);
    FOR_EACH_ROW (struct judged_entry, entry, report->tally.entries)
        entry->is_at_fault |= g_hash_table_contains(judging->grown_ids, id_of(entry));

    if (has_windows)
        g_string_append_printf(text, "; %u of %s over the baseline",
                               g_hash_table_size(judging->grown_ids),
                               human_counted(compared, "window id").text);
    else
        g_string_append_printf(text, "; the baseline has %s",
                               human_counted(baseline->tally.judged.bytes, "byte").text);
    if (percent > 0)
        g_string_append_printf(text, ", with a tolerance of %g%%", percent);
    if (!compared && report->tally.has_all_ids && report->tally.windows)
        g_ptr_array_add(doubts, g_strdup("the baseline has none of these window ids. Give each "
                                         "window an id that is the same in every run."));
    warn_of_ids(report, "new", "new since the baseline, and not compared");
    warn_of_ids(report, "missing", "missing since the baseline");
    return changes_by_site(report, baseline, old, report, new, &EXACT_BYTES);
}

/* Adds the heaviest of the sites that grew to the reason of each id that has one. */
static void give_sites(const struct judging *judging, const GArray *changes, bool is_of_baseline)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, NULL);

    FOR_EACH_ROW (const struct change_row, change, changes) {
        struct id_row *row = row_of(judging, change->id);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, row->id));

        if (!*row->reason || change->change.direction <= 0 || count == SITES_OF_AN_ID ||
            is_of_baseline != g_hash_table_contains(judging->grown_ids, row->id))
            continue;
        g_hash_table_insert(counts, (char *)row->id, GUINT_TO_POINTER(count + 1));
        row->reason = report_text(
            judging->report, "%s\n  %s%s of %s at %s%s%s", row->reason, is_of_baseline ? "+" : "",
            human_counted((uint64_t)change->change.delta, "byte").text, change->type, change->name,
            *change->place ? " in " : "", change->place);
    }
}

/* A limit on the total is an id's fault if that breaks it alone. */
static const char *fault_of(const struct judging *judging, const struct id_row *row)
{
    const struct rules *rules = judging->rules;

    if (g_hash_table_contains(judging->grown_ids, row->id))
        return report_text(judging->report, "%s, and the baseline has %s",
                           human_counted(row->compared_bytes, "byte").text,
                           human_count(row->baseline_bytes).text);
    if (rules->window_bytes.is_set && row->largest_bytes > rules->window_bytes.most)
        return report_text(judging->report, "%s in one window, and the limit is %s",
                           human_counted(row->largest_bytes, "byte").text,
                           human_count(rules->window_bytes.most).text);
    if (rules_forbid(rules, row->judged.bytes, row->judged.count))
        return report_text(judging->report, "%s and %s, which alone is over the limit",
                           human_counted(row->judged.count, "object").text,
                           human_counted(row->judged.bytes, "byte").text);
    return "";
}

static void judge_each_window(const struct judging *judging, GString *text, struct budgets *budgets)
{
    struct report *report = judging->report;
    uint64_t largest = judge_windows(judging), most = judging->rules->window_bytes.most;
    GArray *over = ARENA_ROWS(report->arena, id_row);

    FOR_EACH_ROW (const struct id_row, row, report->tally.ids)
        if (row->largest_bytes > most)
            g_array_append_vals(over, row, 1);
    report_add_listing(report, &over_limit, over, 0);
    g_string_append_printf(text, "; the limit is %s a window, and the largest has %s",
                           human_counted(most, "byte").text, human_count(largest).text);
    budgets->are_broken |= largest > most;
}

struct budgets budgets_judge(struct report *report, GPtrArray *doubts)
{
    const struct rules *rules = report->rules;
    struct tally *tally = &report->tally;
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) grown_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) none = ROWS_OF(charge);
    const struct judging judging = {report, rules, indexes, grown_ids};
    struct budgets budgets = {0};

    for (guint i = 0; i < tally->ids->len; i++)
        g_hash_table_insert(indexes, (char *)g_array_index(tally->ids, struct id_row, i).id,
                            GUINT_TO_POINTER(i + 1));
    if (rules->window_bytes.is_set)
        judge_each_window(&judging, text, &budgets);

    const GArray *changes = rules->baseline ? judge_baseline(&judging, text, doubts) : NULL;
    const GArray *faults = changes_by_site(report, report, none, report,
                                           charges_of(report, report, NULL), &EXACT_BYTES);

    for (guint i = 0; i < faults->len; i++)
        row_of(&judging, ((const struct change_row *)row_at(faults, i))->id);
    FOR_EACH_ROW (struct id_row, row, tally->ids) {
        row->reason = fault_of(&judging, row);
        if (*row->reason || !row->status)
            row->status = limit_status_name(*row->reason ? LIMITS_BROKEN : LIMITS_PASSED);
    }
    give_sites(&judging, faults, false);
    if (changes) {
        give_sites(&judging, changes, true);
        explain_growth(&judging, changes);
    }
    if (!(report->modes & MODE_WINDOW))
        g_array_set_size(tally->ids, 0);
    if (rules_have_budgets(rules) && tally->have_mixed)
        g_ptr_array_add(doubts, g_strdup("windows of several threads were open at once, and with "
                                         "--window-scope process their objects cannot be told "
                                         "apart. Run them one at a time, or leave that out."));
    budgets.are_broken = (budgets.are_broken || g_hash_table_size(grown_ids)) && !tally->have_mixed;
    budgets.text = report_text(report, "%s", text->str);
    return budgets;
}

void budgets_withdraw(struct report *report)
{
    FOR_EACH_ROW (struct id_row, row, report->tally.ids) {
        row->status = limit_status_name(LIMITS_UNCHECKED);
        row->reason = "";
    }
}
