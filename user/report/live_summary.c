#include "live_summary.h"

#include <allocbpf/units.h>

static void clear_list(void *list)
{
    g_array_unref(((struct live_list *)list)->rows);
}

struct live_summary *live_summary_new(const struct recording *recording)
{
    struct live_summary live = {recording, g_string_new(NULL), g_string_new(NULL),
                                ROWS_OF(live_list)};

    g_array_set_clear_func(live.lists, clear_list);
    return g_memdup2(&live, sizeof(live));
}

void live_summary_free(struct live_summary *live)
{
    g_clear_pointer(&live->arena, arena_free);
    g_array_unref(live->lists);
    g_string_free(live->gist, true);
    g_string_free(live->lines, true);
    g_free(live);
}

bool live_summary_begin(struct live_summary *live)
{
    const struct recording *recording = live->recording;
    uint64_t span_ns = saturating_span(MAX(live->taken_ns, recording->start_ns), recording->end_ns);

    if (!span_ns)
        return false;
    g_clear_pointer(&live->arena, arena_free); /* the filter remembers names, and more have come */
    live->names = recording_names(recording, SPELLING_SOURCE);
    live->filter = filter_new(live->arena = arena_new(), recording);
    live->seconds = (double)span_ns / (double)NS_PER_S;
    live->taken_ns = recording->end_ns;
    g_string_truncate(live->lines, 0);
    g_string_truncate(live->gist, 0);
    return true;
}

static struct live_row row_of(const struct live_summary *live, struct type_row now,
                              const struct live_row *before)
{
    struct amount earlier = before ? before->amount : (struct amount){0};

    return (struct live_row){
        now.name, now.amount,
        (double)saturating_span(earlier.bytes, now.amount.bytes) / live->seconds,
        (double)saturating_span(earlier.count, now.amount.count) / live->seconds};
}

static struct live_list *list_of(struct live_summary *live, const char *title, const char *heading)
{
    guint at = 0;

    while (at < live->lists->len &&
           strcmp(g_array_index(live->lists, struct live_list, at).title, title) != 0)
        at++;
    if (at == live->lists->len)
        g_array_append_vals(live->lists, &(struct live_list){title, heading, ROWS_OF(live_row)}, 1);
    return row_at(live->lists, at);
}

struct live_row live_summary_list(struct live_summary *live, const char *title, const char *heading,
                                  const GArray *ranked)
{
    struct live_list *list = list_of(live, title, heading);
    g_autoptr(GArray) old = list->rows;
    g_autoptr(GHashTable) before = g_hash_table_new(NULL, NULL);
    struct type_row total = {0};

    for (guint i = 0; i < old->len; i++)
        g_hash_table_insert(before, (char *)g_array_index(old, struct live_row, i).name,
                            row_at(old, i));
    list->rows = ROWS_OF(live_row);
    FOR_EACH_ROW (const struct type_row, now, ranked) {
        struct live_row row = row_of(live, *now, g_hash_table_lookup(before, now->name));

        amount_add(&total.amount, row.amount);
        g_array_append_val(list->rows, row);
    }
    return list->total = row_of(live, total, &list->total);
}

struct live_row live_summary_rank(struct live_summary *live, const char *title, const char *heading,
                                  const struct sites *sites, bool is_by_type)
{
    g_autoptr(GArray) kept = sites_kept(sites, live->names, live->filter, NULL);
    g_autoptr(GArray) ranked = site_rows_rank(kept, live->names, is_by_type);

    return live_summary_list(live, title, heading, ranked);
}
