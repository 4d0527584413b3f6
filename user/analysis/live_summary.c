#include "live_summary.h"

#include "saturate.h"

#include <allocbpf/units.h>

struct live_summary *live_summary_new(struct profile *profile)
{
    struct live_summary *live_summary = g_new0(struct live_summary, 1);

    live_summary->profile = profile;
    for (int list = 0; list < LIVE_SUMMARY_LIST_COUNT; list++)
        live_summary->lists[list] = g_array_new(false, false, sizeof(struct live_summary_row));
    live_summary->pause_starts = g_hash_table_new(NULL, NULL);
    return live_summary;
}

void live_summary_free(struct live_summary *live_summary)
{
    g_hash_table_unref(live_summary->pause_starts);
    for (int list = 0; list < LIVE_SUMMARY_LIST_COUNT; list++)
        g_array_unref(live_summary->lists[list]);
    g_free(live_summary);
}

void live_summary_consume(struct live_summary *live_summary, const struct event *event)
{
    void *pid = GUINT_TO_POINTER(event->pid), *start = NULL;

    if (event->kind != EVENT_GC)
        return;
    live_summary->gc.count += event->gc.step == GC_COLLECTION_BEGIN;
    if (event->gc.step == GC_PAUSE_BEGIN)
        g_hash_table_insert(live_summary->pause_starts, pid, GSIZE_TO_POINTER(event->time_ns));
    if (event->gc.step != GC_PAUSE_END ||
        !g_hash_table_steal_extended(live_summary->pause_starts, pid, NULL, &start))
        return;

    uint64_t length_ns = saturating_span(GPOINTER_TO_SIZE(start), event->time_ns);

    live_summary->gc.pauses++;
    live_summary->gc.total_pause_ns += length_ns;
    live_summary->gc.longest_pause_ns = MAX(live_summary->gc.longest_pause_ns, length_ns);
}

static void set_rates(struct live_summary_row *row, const struct live_summary_row *before,
                      double seconds)
{
    struct amount earlier = before ? before->amount : (struct amount){0};

    row->byte_rate = (double)saturating_span(earlier.bytes, row->amount.bytes) / seconds;
    row->count_rate = (double)saturating_span(earlier.count, row->amount.count) / seconds;
}

static void update(struct live_summary *live_summary, enum live_summary_list list,
                   const GArray *ranked, double seconds)
{
    g_autoptr(GArray) old = live_summary->lists[list];
    g_autoptr(GHashTable) before = g_hash_table_new(NULL, NULL);
    struct live_summary_row total = {0};

    for (guint i = 0; i < old->len; i++) {
        struct live_summary_row *row = &g_array_index(old, struct live_summary_row, i);

        g_hash_table_insert(before, (char *)row->name, row);
    }
    live_summary->lists[list] = g_array_new(false, false, sizeof(struct live_summary_row));
    for (guint i = 0; i < ranked->len; i++) {
        const struct type_row *now = &g_array_index(ranked, struct type_row, i);
        struct live_summary_row row = {now->name, now->amount};

        set_rates(&row, g_hash_table_lookup(before, row.name), seconds);
        amount_add(&total.amount, row.amount);
        g_array_append_val(live_summary->lists[list], row);
    }
    set_rates(&total, &live_summary->totals[list], seconds);
    live_summary->totals[list] = total;
}

void live_summary_take(struct live_summary *live_summary)
{
    struct profile *profile = live_summary->profile;
    const struct recording *recording = &profile->recording;
    uint64_t span_ns =
        saturating_span(MAX(live_summary->taken_ns, recording->start_ns), recording->end_ns);

    if (!span_ns)
        return;

    const struct name_table *names = name_table_spelled(profile->names, SPELLING_SOURCE);
    struct site_filter filter = {sieve_sift, sieve_new(recording, profile->threads)};

    for (int list = 0; list < LIVE_SUMMARY_LIST_COUNT; list++) {
        g_autoptr(GArray) ranked =
            sites_rank(list == LIVE_SUMMARY_CPU ? profile->cpu : profile->allocations, names,
                       filter, list == LIVE_SUMMARY_TYPES);

        update(live_summary, list, ranked, (double)span_ns / (double)NS_PER_S);
    }
    sieve_free(filter.context);
    live_summary->taken_ns = recording->end_ns;
}
