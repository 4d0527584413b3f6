#include "verdict.h"

#include <inttypes.h>

/* Why the log's figures say nothing either way, or NULL. */
static const char *why_unfit(const struct event_settings *settings, const struct rules *rules)
{
    if (settings->lacks_alloc && !settings->has_usdt)
        return "the log holds no allocations. Record with --exact.";
    if (!settings->lacks_alloc && !settings->is_exact)
        return "the log's allocations are sampled. Record with --exact.";
    if (rules->warmup_windows && !settings->has_windows)
        return "--warmup counts windows, and the log has none. Give a time such as 5s, or record "
               "with --window.";
    return NULL;
}

static char *why_empty(const struct recording *recording, const struct sieve *sieve,
                       const struct tally_tables *tally)
{
    if (!recording->processes->len)
        return g_strdup("no process was recorded.");
    if (sieve_has_no_match(sieve, FILTER_PROCESS) || sieve_has_no_match(sieve, FILTER_THREAD) ||
        (recording->rules->from_ns && recording_kept_from_ns(recording) == recording->end_ns))
        return g_strdup("the filters leave nothing to judge.");
    if (tally->is_past_warmup)
        return NULL;
    if (!recording->settings.has_windows)
        return g_strdup("the recording ended within the warm-up. Lower --warmup.");
    if (tally->windows)
        return g_strdup_printf("no window is left to judge: the warm-up took all %" PRIu64
                               ". Lower --warmup.",
                               tally->windows);
    return g_strdup("no window was seen. Check the name after --window, whose letter case matters, "
                    "and that the program got as far as its first window.");
}

static void collect_doubts(GPtrArray *doubts, const struct recording *recording,
                           const struct sieve *sieve, const struct tally_tables *tally)
{
    char *emptiness = why_empty(recording, sieve, tally);

    if (!recording->is_complete)
        g_ptr_array_add(doubts, g_strdup("the log is still being written, or was cut short."));
    if (recording->progress.lost)
        g_ptr_array_add(doubts, g_strdup_printf("%" PRIu64 " events were lost, as allocbpf fell "
                                                "behind. Give it more CPU time.",
                                                recording->progress.lost));
    for (guint i = 0; i < recording->gaps->len; i++)
        g_ptr_array_add(doubts, g_strdup(recording->gaps->pdata[i]));
    if (emptiness)
        g_ptr_array_add(doubts, emptiness);
}

static bool is_over(struct limit limit, uint64_t value)
{
    return limit.is_set && value > limit.most;
}

struct verdict verdict_of(const struct recording *recording, const struct sieve *sieve,
                          const struct tally_tables *tally)
{
    const struct rules *rules = recording->rules;
    struct verdict verdict = {LIMITS_NONE, g_ptr_array_new_with_free_func(g_free)};
    const char *unfitness = why_unfit(&recording->settings, rules);

    if (!rules_have_limits(rules))
        return verdict;
    if (unfitness)
        g_ptr_array_add(verdict.doubts, g_strdup(unfitness));
    else
        collect_doubts(verdict.doubts, recording, sieve, tally);
    verdict.status = verdict.doubts->len ? LIMITS_UNCHECKED : LIMITS_PASSED;
    if (!unfitness && (is_over(rules->bytes, tally->judged.bytes) ||
                       is_over(rules->objects, tally->judged.count)))
        verdict.status = LIMITS_BROKEN;
    return verdict;
}
