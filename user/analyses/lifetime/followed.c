#include "followed.h"

#include "lifetime_row.h"
#include "site_bounds.h"

#define UNSEEN_SAMPLES 3.0

static void add_followed(void *first, const void *second)
{
    struct followed_site *sum = first;
    const struct followed_site *more = second;

    site_row_add(&sum->site, &more->site);
    amount_add(&sum->followed, more->followed);
    amount_add(&sum->allocated, more->allocated);
    sum->live_squares += more->live_squares;
}

/* The allocation's own error, and the chance in which of its objects were followed. A segment has
 * live objects that it did not see allocated. */
static struct doubt *doubt_of_live(struct report *report, const struct followed_site *row)
{
    const struct amount *live = &row->site.amount;
    double bytes = (double)live->bytes, count = (double)live->count;
    bool is_seen = live->bytes <= row->allocated.bytes;
    double share = is_seen ? bytes / (double)MAX(row->allocated.bytes, 1) : 0;
    double chance = (1 - share) * row->live_squares / MAX(bytes * bytes, 1);

    if (!report->is_sampled || (is_seen && !row->site.doubt))
        return NULL;

    struct doubt *doubt = ARENA_NEW(report->arena, doubt);

    if (row->site.doubt)
        doubt_add(doubt, row->site.doubt, share);
    doubt->bytes.value = bytes;
    doubt->count.value = count;
    doubt->bytes_variance += bytes * bytes * chance;
    doubt->count_variance += count * count * chance;
    doubt->samples = live->samples;
    return doubt;
}

/* What was not followed may live as the rest does. Where no object that was followed lives, the
 * share of three of them could, and still not show. */
static void add_unfollowed(struct lifetime_row *row, const struct followed_site *type,
                           bool is_sampled)
{
    const struct amount *followed = &type->followed;
    struct bounds *live = &row->live_bounds;

    row->unfollowed =
        (struct amount){.bytes = saturating_span(followed->bytes, type->allocated.bytes),
                        .count = saturating_span(followed->count, type->allocated.count)};
    if (!is_sampled)
        return;

    bool were_all_judged = followed->samples == followed->count;
    struct amount unknown = row->live.count || were_all_judged ? row->unfollowed : type->allocated;
    double share = row->live.count ? (double)live->bytes_high / (double)MAX(followed->bytes, 1)
                                   : UNSEEN_SAMPLES / (double)MAX(followed->samples, 1);

    saturating_add(&live->bytes_high, (uint64_t)(MIN(share, 1) * (double)unknown.bytes));
    saturating_add(&live->count_high, (uint64_t)(MIN(share, 1) * (double)unknown.count));
}

static struct followed_site *sum_of_type(GHashTable *sums, const char *type)
{
    return find_or_add_word(sums, (uintptr_t)type, sizeof(struct followed_site));
}

const struct site_tables *followed_tabulate(struct report *report, GArray *followed,
                                            const struct sites *allocated, GArray *types,
                                            GHashTable *indexes)
{
    g_autoptr(GArray) kept = sites_kept(allocated, report->names, report->filter, report->arena);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    struct remainders remainders = sites_remainders(allocated, report->names);
    GArray *live = ROWS_OF(site_row);

    FOR_EACH_ROW (const struct site_row, site, kept)
        g_array_append_vals(
            followed,
            &(struct followed_site){{site->pid, site->stack, site->type, .doubt = site->doubt},
                                    .allocated = site->amount},
            1);
    site_rows_join_with(followed, report->names, add_followed);
    FOR_EACH_ROW (struct followed_site, row, followed) {
        amount_add(&sum_of_type(sums, row->site.type)->followed, row->followed);
        amount_add(&sum_of_type(sums, row->site.type)->allocated, row->allocated);
        row_named(types, indexes, row->site.type);
        if (!row->site.amount.count)
            continue;
        row->site.doubt = doubt_of_live(report, row);
        g_array_append_val(live, row->site);
    }

    struct site_tables *tables = site_tables_new(report->arena, live, report->names);

    site_tables_bound(tables, report->names, &remainders);
    FOR_EACH_ROW (const struct type_row, row, tables->types)
        ((struct lifetime_row *)row_named(types, indexes, row->name))->live_bounds = row->bounds;
    FOR_EACH_ROW (struct lifetime_row, row, types)
        add_unfollowed(row, sum_of_type(sums, row->name), report->is_sampled);
    return tables;
}
