#include "verdict.h"

#include "budgets.h"

#include <inttypes.h>

// clang-format off
const struct table_type violations_table = {
    "violations", "limits.violations", "Violations",
    {{"type", "Type", UNIT_TYPE, FIELD(judged_site, site.type)},
     {"stack", "Stack", UNIT_STACK, FIELD(judged_site, site.stack)},
     {"count", "Objects", UNIT_COUNT, FIELD(judged_site, site.amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(judged_site, site.amount.bytes)},
     {"window_ids", "Windows", UNIT_TEXTS, FIELD(judged_site, window_ids), MODE_WINDOW,
      .is_always_in_json = true},
     {"pid", "PID", UNIT_PROCESS, FIELD(judged_site, site.pid)},
     {"method", "Method", UNIT_METHOD, FIELD(judged_site, method)},
     {"file", "File", UNIT_FILE, FIELD(judged_site, file)},
     {"line", "Line", UNIT_LINE, FIELD(judged_site, line)}},
    .metric = "bytes", .has_sites = true, .weight = "bytes", .is_leading = true,
    .finding = {"{method}{place} breaks the limit, with {bytes} of {type}.", 0.001},
    .subject = "limit", .advice = "add --fail-on-alloc"};
// clang-format on

/* Why the log's figures say nothing either way, or NULL. */
static const char *why_unfit(const struct event_settings *settings, const struct rules *rules)
{
    if (!(settings->modes & MODE_ALLOC) && !(settings->modes & MODE_USDT))
        return "the log holds no allocations. Record with --exact.";
    if (settings->modes & MODE_ALLOC && !(settings->modes & MODE_EXACT))
        return "the log's allocations are sampled. Record with --exact.";
    if (rules->warmup_windows && !(settings->modes & MODE_WINDOW))
        return "--warmup counts windows, and the log has none. Give a time such as 5s, or record "
               "with --window.";
    if (rules->window_bytes.is_set && !(settings->modes & MODE_WINDOW))
        return "--max-window-bytes is for windows, and the log has none. Record with --window.";
    if (rules->baseline && (rules->baseline->modes ^ settings->modes) & MODE_WINDOW)
        return "only one of the log and its baseline has windows. Record both with the same "
               "--window.";
    return NULL;
}

static char *why_empty(const struct recording *recording, const struct tally *tally)
{
    const struct rules *rules = recording->rules;
    bool has_times = rules->from_ns || rules->to_ns;

    if (!tally->has_process && (has_times || rules_have_filter(rules, FILTER_PROCESS)))
        return g_strdup("the filters leave nothing to judge: they keep no process at a time when "
                        "its allocations were recorded.");
    if (!tally->has_process)
        return g_strdup(recording->processes->len ? "no process's allocations were recorded."
                                                  : "no process was recorded.");
    if (tally->is_past_warmup)
        return NULL;
    if (!(recording->settings.modes & MODE_WINDOW))
        return g_strdup("the recording ended within the warm-up. Lower --warmup.");
    if (has_times)
        return g_strdup(
            "no window after the warm-up is known to begin between --from and --to. Widen them.");
    if (tally->windows)
        return g_strdup_printf("no window is left to judge: the warm-up took all %" PRIu64
                               ". Lower --warmup.",
                               tally->windows);
    return g_strdup("no window was seen. Check the name after --window, whose letter case matters, "
                    "and that the program got as far as its first window.");
}

static bool is_over(const struct rules *rules, struct amount amount)
{
    return rules_forbid(rules, amount.bytes, amount.count);
}

char *verdict_handoff_doubt(const struct tally *tally)
{
    return g_strdup_printf(
        "window %s allocated a %s, so its work may have gone on in another "
        "thread, where it was not followed. Use --window-scope process, or if no "
        "work left the thread, --ignore that type.",
        tally->handoff_window, tally->handoff_type);
}

static void collect_doubts(GPtrArray *doubts, struct filter_check filters,
                           const struct tally *tally)
{
    const struct recording *recording = filters.recording;
    char *emptiness = why_empty(recording, tally);
    struct amount most = tally->judged;

    amount_add(&most, tally->nameless);
    if (!recording->is_complete && !recording->is_damaged)
        g_ptr_array_add(doubts, g_strdup("the log is still being written, or was cut short."));
    if (recording->progress.lost)
        g_ptr_array_add(doubts, g_strdup_printf("%" PRIu64 " events were lost, as allocbpf fell "
                                                "behind. Give it more CPU time.",
                                                recording->progress.lost));
    for (guint i = 0; i < recording->gaps->len; i++)
        g_ptr_array_add(doubts, g_strdup(recording->gaps->pdata[i]));
    filter_check_doubt(filters, tally->could_break, doubts);
    if ((is_over(recording->rules, most) && !is_over(recording->rules, tally->judged)) ||
        (rules_have_budgets(recording->rules) && tally->nameless.count))
        g_ptr_array_add(doubts,
                        g_strdup_printf("the filters may or may not keep %" PRIu64
                                        " more of the objects, "
                                        "whose frames, type or thread have no name in the log, or "
                                        "which were resumed on top of a matching method. Leave out "
                                        "the filters to see them, or add --no-cut.",
                                        tally->nameless.count));
    if (tally->handoff_window)
        g_ptr_array_add(doubts, verdict_handoff_doubt(tally));
    if (emptiness)
        g_ptr_array_add(doubts, emptiness);
}

static void append_limit(GString *line, struct limit limit, const char *unit)
{
    if (limit.is_set)
        g_string_append_printf(line, "; the limit is %s", human_counted(limit.most, unit).text);
}

static const char *findings_of(struct report *report, const char *of_budgets)
{
    const struct rules *rules = report->rules;
    struct amount judged = report->tally.judged;
    g_autoptr(GString) more =
        g_string_new(rules->warmup_windows || rules->warmup_ns ? " after the warm-up" : "");

    append_limit(more, rules->objects, "object");
    append_limit(more, rules->bytes, "byte");
    return report_text(report, "%s and %s%s%s", human_counted(judged.count, "object").text,
                       human_counted(judged.bytes, "byte").text, more->str, of_budgets);
}

void verdict_set(struct report *report, bool is_broken, const GPtrArray *doubts,
                 const char *findings)
{
    struct verdict *verdict = &report->verdict;
    const char **reasons = arena_own(report->arena, g_new0(const char *, doubts->len + 1), g_free);

    for (guint i = 0; i < doubts->len; i++)
        reasons[i] = report_text(report, "%s", (const char *)doubts->pdata[i]);

    g_autofree char *lines = g_strjoinv("\n  ", (char **)reasons);

    verdict->status = is_broken ? LIMITS_BROKEN : doubts->len ? LIMITS_UNCHECKED : LIMITS_PASSED;
    verdict->text = verdict->status == LIMITS_UNCHECKED
                        ? report_text(report, "the limit could not be checked:\n  %s", lines)
                        : report_text(report, "%s: %s.",
                                      is_broken ? "limit broken" : "within the limit", findings);
    report_add_cell(report, "limits.status", UNIT_WORD,
                    (union cell){.text = limit_status_name(verdict->status)});
    report_add_cell(report, "limits.reasons", UNIT_TEXTS, (union cell){.texts = reasons});
}

static void locate(const struct report *report, struct judged_site *row)
{
    g_autoptr(GArray) stacks = name_table_unjoin(report->names, row->site.stack);

    for (guint i = 0; i < stacks->len; i++) {
        struct located_frame frame =
            name_table_charged(report->names, g_array_index(stacks, uint32_t, i), NULL);
        uint32_t line = frame.location->line;

        if (i && (!line || (row->line && row->line <= line)))
            continue;
        row->method = frame.name;
        row->file = frame.location->file;
        row->line = line;
    }
}

/* `sites` is a set of struct judged_site, where ids with equal names are one. */
static void add_to_site(GTree *sites, const struct name_table *names,
                        const struct judged_entry *entry)
{
    struct judged_site key = {
        {entry->key.pid, entry->key.stack, name_table_type(names, entry->key.type)}};
    struct judged_site *site = g_tree_lookup(sites, &key);
    size_t at = 0;

    if (!site) {
        site = g_memdup2(&key, sizeof(key));
        g_tree_insert(sites, site, site);
    }
    site->site.stack = name_table_join(names, site->site.stack, entry->key.stack);
    amount_add(&site->site.amount, entry->amount);
    while (site->window_ids[at] && site->window_ids[at] != entry->id)
        at++;
    if (at < WINDOW_IDS_OF_A_SITE)
        site->window_ids[at] = entry->id;
    else
        site->has_more_ids |= entry->id != NULL;
}

static void list_violations(struct report *report)
{
    g_autoptr(GTree) sites =
        g_tree_new_full(site_rows_compare_names, (void *)report->names, g_free, NULL);

    FOR_EACH_ROW (const struct judged_entry, entry, report->tally.entries)
        if (entry->is_at_fault)
            add_to_site(sites, report->names, entry);
    for (GTreeNode *at = g_tree_node_first(sites); at; at = g_tree_node_next(at)) {
        locate(report, g_tree_node_value(at));
        g_array_append_vals(report->tally.sites, g_tree_node_value(at), 1);
    }
    rows_sort(report->tally.sites, KEY(judged_site, site.amount, HEAVIEST_FIRST));
}

void verdict_add(struct report *report, struct filter_check filters)
{
    const struct tally *tally = &report->tally;
    const char *unfitness = why_unfit(&report->recording->settings, report->rules);
    bool is_total_over = !unfitness && is_over(report->rules, tally->judged);
    g_autoptr(GPtrArray) doubts = g_ptr_array_new_with_free_func(g_free);
    struct budgets budgets = {.text = ""};

    if (!rules_have_limits(report->rules))
        return;
    FOR_EACH_ROW (struct judged_entry, entry, tally->entries)
        entry->is_at_fault = is_total_over;
    if (unfitness) {
        g_ptr_array_add(doubts, g_strdup(unfitness));
    } else {
        collect_doubts(doubts, filters, tally);
        budgets = budgets_judge(report, doubts);
    }
    verdict_set(report, is_total_over || budgets.are_broken, doubts,
                findings_of(report, budgets.text));
    if (report->verdict.status == LIMITS_BROKEN)
        list_violations(report);
    else if (report->verdict.status == LIMITS_UNCHECKED)
        budgets_withdraw(report);
    report_add_figure(report, "limits.count", UNIT_COUNT, tally->judged.count);
    report_add_figure(report, "limits.bytes", UNIT_BYTES, tally->judged.bytes);
    if (report->modes & MODE_WINDOW)
        g_array_prepend_vals(report->tables, &(struct table){&ids_table, tally->ids}, 1);
    g_array_prepend_vals(report->tables, &(struct table){&violations_table, tally->sites}, 1);
}
