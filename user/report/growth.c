#include "growth.h"

#include "verdict.h"

#define NAMED_PARTS 3
#define NOTABLE_SHARE 0.05 /* a smaller route is often too rare to judge */

struct judging {
    struct report *diff;
    GPtrArray *grown, *shrunk, *broken; /* texts */
    GPtrArray *doubts;
};

/* Within the limit only if the noise is less than that, or the change is well below it. */
static enum limit_status status_of(struct change change, struct allowance allowance)
{
    double most = allowance.percent / 100 * (double)change.old, delta = (double)change.delta;
    double error = (double)change.noise / NOISE_WIDTH;

    if (!allowance.is_set)
        return LIMITS_NONE;
    if (delta > most)
        return change.direction ? LIMITS_BROKEN : LIMITS_UNCHECKED;
    return error > most && delta + error > most ? LIMITS_UNCHECKED : LIMITS_PASSED;
}

static void judge_row(const struct judging *judging, struct change_row *row, const char *subject,
                      bool is_notable)
{
    struct report *diff = judging->diff;
    enum limit_status status = status_of(row->change, diff->rules->growth);
    char *text = (char *)report_text(diff, "%s %s", subject, change_text(diff, row->change));

    row->status = limit_status_name(status);
    row->reason = text;
    if (row->change.direction)
        g_ptr_array_add(row->change.direction > 0 ? judging->grown : judging->shrunk, text);
    if (status == LIMITS_BROKEN)
        g_ptr_array_add(judging->broken, text);
    if (status == LIMITS_UNCHECKED && is_notable)
        g_ptr_array_add(
            judging->doubts,
            g_strdup_printf("the logs are too short to tell %g%% from noise: %s. Record longer%s.",
                            diff->rules->growth.percent, text,
                            diff->basis.kind == BASIS_SECOND ? ", or with --requests" : ""));
    else if (status == LIMITS_UNCHECKED)
        report_warn(diff, "%s is too small a part to be judged from these logs.", subject);
}

static bool is_notable(const struct report *report, const char *name)
{
    const GArray *parts = report->load.parts[BASIS_REQUEST];
    double cost = 0, all = 0;

    for (guint i = 0; parts && i < parts->len; i++) {
        const struct load_part *part = row_at(parts, i);

        all += (double)part->cost;
        cost += strcmp(part->name, name) ? 0 : (double)part->cost;
    }
    return cost >= NOTABLE_SHARE * all;
}

/* One that only one log has is no growth, though what it costs is in the total. */
static void judge_parts(const struct judging *judging, const struct table *table)
{
    struct report *diff = judging->diff;

    FOR_EACH_ROW (struct change_row, row, table->rows) {
        if (row->is_on[SIDE_OLD] && row->is_on[SIDE_NEW])
            judge_row(judging, row, report_text(diff, "%s %s", table->type->cases, row->name),
                      !row->change.noise || is_notable(diff->sides[SIDE_NEW], row->name));
        else
            row->status = row->is_on[SIDE_NEW] ? "new" : "missing";
    }
}

static const char *first_of(const struct report *diff, const GPtrArray *texts)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (guint i = 0; i < MIN(texts->len, NAMED_PARTS); i++)
        g_string_append_printf(line, "%s%s", i ? "; " : "", (const char *)texts->pdata[i]);
    if (texts->len > NAMED_PARTS)
        g_string_append_printf(line, "; and %u more", texts->len - NAMED_PARTS);
    return report_text(diff, "%s", line->str);
}

/* A new log that lacks something could hide growth, and an old one could fake it. */
static void doubt_logs(const struct judging *judging, bool is_in_both)
{
    const struct report *diff = judging->diff;

    if (!is_in_both)
        g_ptr_array_add(
            judging->doubts,
            g_strdup_printf("only one of the logs has %s. Record both in the same mode.",
                            diff->metric->name));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct report *report = diff->sides[side];
        const struct recording *recording = report->recording;
        const char *name = side == SIDE_OLD ? "old" : "new";

        if (!recording->is_complete || recording->gaps->len ||
            (recording->progress.lost && report->modes & MODE_EXACT))
            g_ptr_array_add(judging->doubts,
                            g_strdup_printf("the %s log is not whole. Record it again.", name));
        else if (report->tally.handoff_window)
            g_ptr_array_add(judging->doubts, verdict_handoff_doubt(&report->tally));
        else if (!report->processes->len || !report->duration_ns ||
                 (report->modes & MODE_WINDOW && !report->tally.windows))
            g_ptr_array_add(
                judging->doubts,
                g_strdup_printf("the %s log has nothing to judge. Check the filters, and "
                                "any name after --window.",
                                name));
    }
}

static void conclude(const struct judging *judging, struct change total, bool is_in_both)
{
    struct report *diff = judging->diff;
    double percent = diff->rules->growth.percent;
    guint noisy = judging->doubts->len;

    doubt_logs(judging, is_in_both);
    if (!total.old && !total.new &&rules_have_any_filter(diff->rules))
        g_ptr_array_add(judging->doubts, g_strdup("the filters keep nothing of either log."));

    bool is_broken = judging->broken->len && judging->doubts->len == noisy;

    verdict_set(diff, is_broken, judging->doubts,
                is_broken ? report_text(diff, "growth of over %g%%: %s", percent,
                                        first_of(diff, judging->broken))
                          : report_text(diff, "nothing grew by over %g%%", percent));
}

void growth_judge(struct report *diff, struct change total, bool is_in_both, const GArray *parts)
{
    g_autoptr(GPtrArray) grown = g_ptr_array_new(), shrunk = g_ptr_array_new();
    g_autoptr(GPtrArray) broken = g_ptr_array_new();
    g_autoptr(GPtrArray) doubts = g_ptr_array_new_with_free_func(g_free);
    const struct judging judging = {diff, grown, shrunk, broken, doubts};
    GArray *whole = ARENA_ROWS(diff->arena, change_row);
    struct table_type *type =
        changes_table(diff, (struct compared[]){{0}}, diff->metric->value, false);
    struct change_row row = {"total", .change = total, .verdict = total.verdict};

    judge_row(&judging, &row, report_text(diff, "all %s", diff->metric->unit), true);
    type->cases = diff->metric->name;
    report_add_table(diff, type, g_array_append_val(whole, row));
    FOR_EACH_ROW (const struct table, table, parts)
        judge_parts(&judging, table);

    const char *verdict = grown->len ? "more" : shrunk->len ? "less" : "noise";

    report_add_cell(diff, "verdict", UNIT_WORD, (union cell){.text = verdict});
    if (grown->len || shrunk->len)
        report_add_line(diff, "Verdict", "%s: %s", verdict,
                        first_of(diff, grown->len ? grown : shrunk));
    else
        report_add_line(diff, "Verdict", "no change beyond the noise: %s", row.reason);
    if (diff->rules->growth.is_set)
        conclude(&judging, total, is_in_both);
}
