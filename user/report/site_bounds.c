#include "site_bounds.h"

struct remainders sites_remainders(const struct sites *sites, const struct name_table *names)
{
    double all = 0, without_type = 0, without_stack = 0, guessed = 0;

    FOR_EACH_KEY (struct site, site, sites->set) {
        if (!site->doubt)
            continue;

        double bytes = site->doubt->bytes.value;

        all += bytes;
        guessed += site->doubt->guessed_bytes;
        without_type += strcmp(name_table_type(names, site->key.type), NAME_UNKNOWN) ? 0 : bytes;
        without_stack +=
            strcmp(name_table_innermost(names, site->key.stack), NAME_UNKNOWN) ? 0 : bytes;
    }

    struct remainder by_type = {without_type / MAX(all - without_type, 1)};
    struct remainder by_stack = {without_stack / MAX(all - without_stack, 1), guessed, true};

    const struct rules *rules = sites->recording->rules;
    bool needs_stack =
        rules_have_filter(rules, FILTER_METHOD) || rules_have_filter(rules, FILTER_ROUTE);

    return (struct remainders){needs_stack ? by_stack : by_type, by_stack};
}

struct named_doubt {
    struct doubt own, total;
    const struct site_row *last; /* a recursive method counts once for each stack */
};

static struct named_doubt *doubt_named(GHashTable *doubts, const char *name)
{
    return find_or_add_word(doubts, (uintptr_t)name, sizeof(struct named_doubt));
}

static void add_to_methods(GHashTable *methods, const struct site_row *site,
                           const struct name_table *names)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, site->stack, frames);

    for (size_t frame = 0; frame < depth; frame++) {
        struct named_doubt *method = doubt_named(methods, frames[frame]);

        if (frame == 0)
            doubt_add(&method->own, site->doubt, 1);
        if (method->last != site)
            doubt_add(&method->total, site->doubt, 1);
        method->last = site;
    }
}

struct bounds bounds_named(const char *name, struct amount amount, const struct doubt *doubt,
                           const struct remainder *remainder)
{
    return bounds_of(amount, doubt,
                     strcmp(name, NAME_UNKNOWN) ? remainder : &(struct remainder){0});
}

void site_tables_bound(struct site_tables *tables, const struct name_table *names,
                       const struct remainders *remainders)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    g_autoptr(GHashTable) methods = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    struct doubt total = {0};

    FOR_EACH_ROW (struct site_row, site, tables->sites) {
        site->bounds = bounds_named(name_table_innermost(names, site->stack), site->amount,
                                    site->doubt, &remainders->by_stack);
        if (!site->doubt)
            continue;
        doubt_add(&total, site->doubt, 1);
        doubt_add(&doubt_named(types, site->type)->own, site->doubt, 1);
        add_to_methods(methods, site, names);
    }
    FOR_EACH_ROW (struct type_row, row, tables->types) {
        const struct named_doubt *doubt = g_hash_table_lookup(types, row->name);

        row->bounds =
            bounds_named(row->name, row->amount, doubt ? &doubt->own : NULL, &remainders->by_type);
    }
    FOR_EACH_ROW (struct method_row, row, tables->methods) {
        const struct named_doubt *doubt = g_hash_table_lookup(methods, row->name);

        row->self_bounds =
            bounds_named(row->name, row->self, doubt ? &doubt->own : NULL, &remainders->by_stack);
        row->total_bounds = bounds_named(row->name, row->total, doubt ? &doubt->total : NULL,
                                         &remainders->by_stack);
    }
    tables->total_bounds =
        bounds_of(tables->total, &total,
                  remainders->by_type.is_by_stack ? &remainders->by_type : &(struct remainder){0});
}

void site_tables_bound_ticks(struct site_tables *tables, uint64_t ticks)
{
    FOR_EACH_ROW (struct site_row, site, tables->sites)
        site->bounds = bounds_of_ticks(site->amount.count, ticks);
    FOR_EACH_ROW (struct method_row, row, tables->methods) {
        row->self_bounds = bounds_of_ticks(row->self.count, ticks);
        row->total_bounds = bounds_of_ticks(row->total.count, ticks);
    }
    tables->total_bounds = bounds_of_ticks(tables->total.count, ticks);
}
