#include "verdict.h"

#include <inttypes.h>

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
    return NULL;
}

static char *why_empty(const struct recording *recording, const struct tally_tables *tally)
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
    return (rules->bytes.is_set && amount.bytes > rules->bytes.most) ||
           (rules->objects.is_set && amount.count > rules->objects.most);
}

static void collect_doubts(GPtrArray *doubts, struct filter_check filters,
                           const struct tally_tables *tally)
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
    if (is_over(recording->rules, most) && !is_over(recording->rules, tally->judged))
        g_ptr_array_add(doubts,
                        g_strdup_printf("the filters may or may not keep %" PRIu64
                                        " more of the objects, "
                                        "whose frames, type or thread have no name in the log. "
                                        "Leave out the filters to see them.",
                                        tally->nameless.count));
    if (tally->handoff_window)
        g_ptr_array_add(
            doubts, g_strdup_printf(
                        "window %s allocated a %s, so its work may have gone on in another thread. "
                        "Put it around synchronous code, or if no work left the thread, --ignore "
                        "that type.",
                        tally->handoff_window, tally->handoff_type));
    if (emptiness)
        g_ptr_array_add(doubts, emptiness);
}

struct verdict verdict_of(struct filter_check filters, const struct tally_tables *tally)
{
    const struct recording *recording = filters.recording;
    const struct rules *rules = recording->rules;
    struct verdict verdict = {LIMITS_NONE, g_ptr_array_new_with_free_func(g_free)};
    const char *unfitness = why_unfit(&recording->settings, rules);

    if (!rules_have_limits(rules))
        return verdict;
    if (unfitness)
        g_ptr_array_add(verdict.doubts, g_strdup(unfitness));
    else
        collect_doubts(verdict.doubts, filters, tally);
    verdict.status = verdict.doubts->len ? LIMITS_UNCHECKED : LIMITS_PASSED;
    if (!unfitness && is_over(rules, tally->judged))
        verdict.status = LIMITS_BROKEN;
    return verdict;
}
