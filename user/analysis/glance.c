#include "glance.h"

#include "saturate.h"

#include <allocbpf/units.h>

struct glance *glance_new(struct profile *profile)
{
    struct glance *glance = g_new0(struct glance, 1);

    glance->profile = profile;
    for (int list = 0; list < GLANCE_LIST_COUNT; list++)
        glance->lists[list] = g_array_new(false, false, sizeof(struct glance_row));
    glance->pause_starts = g_hash_table_new(NULL, NULL);
    return glance;
}

void glance_free(struct glance *glance)
{
    g_hash_table_unref(glance->pause_starts);
    for (int list = 0; list < GLANCE_LIST_COUNT; list++)
        g_array_unref(glance->lists[list]);
    g_free(glance);
}

void glance_consume(struct glance *glance, const struct event *event)
{
    void *pid = GUINT_TO_POINTER(event->pid), *start = NULL;

    if (event->kind != EVENT_GC)
        return;
    glance->gc.count += event->gc.step == GC_COLLECTION_BEGIN;
    if (event->gc.step == GC_PAUSE_BEGIN)
        g_hash_table_insert(glance->pause_starts, pid, GSIZE_TO_POINTER(event->time_ns));
    if (event->gc.step != GC_PAUSE_END ||
        !g_hash_table_steal_extended(glance->pause_starts, pid, NULL, &start))
        return;

    uint64_t length_ns = saturating_span(GPOINTER_TO_SIZE(start), event->time_ns);

    glance->gc.pauses++;
    glance->gc.total_pause_ns += length_ns;
    glance->gc.longest_pause_ns = MAX(glance->gc.longest_pause_ns, length_ns);
}

static void set_rates(struct glance_row *row, const struct glance_row *before, double seconds)
{
    struct amount earlier = before ? before->amount : (struct amount){0};

    row->byte_rate = (double)saturating_span(earlier.bytes, row->amount.bytes) / seconds;
    row->count_rate = (double)saturating_span(earlier.count, row->amount.count) / seconds;
}

static void update(struct glance *glance, enum glance_list list, const GArray *ranked,
                   double seconds)
{
    g_autoptr(GArray) old = glance->lists[list];
    g_autoptr(GHashTable) before = g_hash_table_new(NULL, NULL);
    struct glance_row total = {0};

    for (guint i = 0; i < old->len; i++) {
        struct glance_row *row = &g_array_index(old, struct glance_row, i);

        g_hash_table_insert(before, (char *)row->name, row);
    }
    glance->lists[list] = g_array_new(false, false, sizeof(struct glance_row));
    for (guint i = 0; i < ranked->len; i++) {
        const struct type_row *now = &g_array_index(ranked, struct type_row, i);
        struct glance_row row = {now->name, now->amount};

        set_rates(&row, g_hash_table_lookup(before, row.name), seconds);
        amount_add(&total.amount, row.amount);
        g_array_append_val(glance->lists[list], row);
    }
    set_rates(&total, &glance->totals[list], seconds);
    glance->totals[list] = total;
}

void glance_take(struct glance *glance)
{
    struct profile *profile = glance->profile;
    const struct recording *recording = &profile->recording;
    uint64_t span_ns =
        saturating_span(MAX(glance->taken_ns, recording->start_ns), recording->end_ns);

    if (!span_ns)
        return;

    const struct name_table *names = name_table_spelled(profile->names, SPELLING_SOURCE);
    struct site_filter filter = {sieve_sift, sieve_new(recording, profile->threads)};

    for (int list = 0; list < GLANCE_LIST_COUNT; list++) {
        g_autoptr(GArray) ranked =
            sites_rank(list == GLANCE_CPU ? profile->cpu : profile->allocations, names, filter,
                       list == GLANCE_TYPES);

        update(glance, list, ranked, (double)span_ns / (double)NS_PER_S);
    }
    sieve_free(filter.context);
    glance->taken_ns = recording->end_ns;
}
