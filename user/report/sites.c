#include "sites.h"

struct sites *sites_new(struct recording *recording)
{
    struct sites sites = {recording, site_set_new(recording)};

    return ARENA_COPY(recording->arena, sites);
}

void sites_add_event(struct sites *sites, const struct event *event, struct amount amount)
{
    if (recording_keeps_time(sites->recording, event->time_ns))
        sites_add(sites, site_key_of(sites->recording, event), amount);
}

const struct labels *site_labels_of(const struct recording *recording, struct site_key key)
{
    const struct labels *labels = labels_at(recording->labels, key.labels);

    return labels->values[LABEL_ROUTE] || labels->values[LABEL_TRACE] ? labels : NULL;
}

GArray *sites_kept(const struct sites *sites, const struct name_table *names, struct filter *filter,
                   Arena *arena)
{
    GArray *rows =
        g_array_sized_new(false, false, sizeof(struct site_row), g_hash_table_size(sites->set));

    FOR_EACH_KEY (struct site, site, sites->set) {
        struct site_row row = {site->key.pid, site->key.stack,
                               name_table_type(names, site->key.type), site->amount};

        if (!filter_keeps(filter, site->key))
            continue;
        row.labels = site_labels_of(sites->recording, site->key);
        row.doubt = arena && site->doubt ? ARENA_COPY(arena, *site->doubt) : NULL;
        g_array_append_val(rows, row);
    }
    return rows;
}

int site_rows_compare_names(const void *left, const void *right, void *names)
{
    const struct site_row *a = left, *b = right;

    if (a->pid != b->pid)
        return order_of(a->pid, b->pid);
    if (a->type != b->type)
        return strcmp(a->type, b->type);
    return name_table_compare_stacks(names, a->stack, b->stack);
}

void site_row_add(void *first, const void *second)
{
    struct site_row *sum = first;
    const struct site_row *more = second;

    amount_add(&sum->amount, more->amount);
    if (sum->doubt && more->doubt)
        doubt_add(sum->doubt, more->doubt, 1);
    sum->doubt = sum->doubt ? sum->doubt : more->doubt;
}

/* A row without an amount has no lines to show. */
static uint32_t stack_of_sum(const struct site_row *a, const struct site_row *b,
                             const struct name_table *names)
{
    static const struct amount nothing;

    if (!memcmp(&a->amount, &nothing, sizeof(nothing)))
        return b->stack;
    if (!memcmp(&b->amount, &nothing, sizeof(nothing)))
        return a->stack;
    return name_table_join(names, a->stack, b->stack);
}

void site_rows_join_with(GArray *rows, const struct name_table *names,
                         void (*add)(void *sum, const void *more))
{
    guint kept = 0;

    g_array_sort_with_data(rows, site_rows_compare_names, (void *)names);
    for (guint i = 0; i < rows->len; i++) {
        struct site_row *last = kept ? row_at(rows, kept - 1) : NULL, *next = row_at(rows, i);

        if (last && !site_rows_compare_names(last, next, (void *)names)) {
            last->stack = stack_of_sum(last, next, names);
            add(last, next);
        } else {
            memmove(row_at(rows, kept++), next, g_array_get_element_size(rows));
        }
    }
    g_array_set_size(rows, kept);
}

/* Nothing depends on the order in which ids were given. */
void site_rows_join(GArray *sites, const struct name_table *names)
{
    site_rows_join_with(sites, names, site_row_add);
    rows_sort(sites, KEY(site_row, amount, HEAVIEST_FIRST));
}

GArray *site_rows_rank(const GArray *sites, const struct name_table *names, bool is_by_type)
{
    GArray *rows = ROWS_OF(type_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);

    FOR_EACH_ROW (const struct site_row, site, sites) {
        struct type_row *row = row_named(
            rows, indexes, is_by_type ? site->type : name_table_innermost(names, site->stack));

        amount_add(&row->amount, site->amount);
    }
    rows_sort(rows, KEY(type_row, amount, HEAVIEST_FIRST), KEY(type_row, name, ALPHABETICAL));
    return rows;
}

static GArray *methods_of(const GArray *sites, const struct name_table *names)
{
    GArray *rows = ROWS_OF(method_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) last_site = g_array_new(false, true, sizeof(guint)); /* by row, from 1 */
    const char *frames[MAX_STACK_DEPTH];

    for (guint i = 0; i < sites->len; i++) {
        const struct site_row *site = row_at(sites, i);
        size_t depth = name_table_frames(names, site->stack, frames);

        for (size_t frame = 0; frame < depth; frame++) {
            struct method_row *row = row_named(rows, indexes, frames[frame]);
            ptrdiff_t index = row - (struct method_row *)rows->data;

            g_array_set_size(last_site, rows->len);
            if (frame == 0)
                amount_add(&row->self, site->amount);
            if (g_array_index(last_site, guint, index) != i + 1)
                amount_add(&row->total, site->amount);
            g_array_index(last_site, guint, index) = i + 1;
        }
    }
    rows_sort(rows, KEY(method_row, self, HEAVIEST_FIRST), KEY(method_row, total, HEAVIEST_FIRST),
              KEY(method_row, name, ALPHABETICAL));
    return rows;
}

static int compare_labeled(const void *left, const void *right, void *names)
{
    static const struct labels none;
    const struct site_row *a = left, *b = right;
    int order = 0;

    for (int label = LABEL_ROUTE; label <= LABEL_TRACE && !order; label++)
        order = g_strcmp0((a->labels ? a->labels : &none)->values[label],
                          (b->labels ? b->labels : &none)->values[label]);
    return order ? order : site_rows_compare_names(left, right, names);
}

/* Takes the labels off `sites`. */
static GArray *labeled_of(Arena *arena, GArray *sites, const struct name_table *names)
{
    bool has_labels = false;

    FOR_EACH_ROW (const struct site_row, site, sites)
        has_labels |= site->labels != NULL;
    if (!has_labels)
        return NULL;

    GArray *rows = ARENA_ROWS(arena, site_row);

    FOR_EACH_ROW (struct site_row, site, sites) {
        struct site_row row = *site;

        row.doubt = NULL;
        site->labels = NULL;
        g_array_append_val(rows, row);
    }
    rows_join(rows, compare_labeled, (void *)names, site_row_add);
    return rows;
}

struct site_tables *site_tables_new(Arena *arena, GArray *sites, const struct name_table *names)
{
    GArray *labeled = labeled_of(arena, sites, names);

    site_rows_join(sites, names);

    struct site_tables tables = {.types = site_rows_rank(sites, names, true),
                                 methods_of(sites, names),
                                 sites,
                                 .labeled = labeled};

    for (guint i = 0; i < tables.types->len; i++)
        amount_add(&tables.total, g_array_index(tables.types, struct type_row, i).amount);
    (void)ARENA_KEEP(arena, tables.types, g_array_unref);
    (void)ARENA_KEEP(arena, tables.methods, g_array_unref);
    (void)ARENA_KEEP(arena, sites, g_array_unref);
    return ARENA_COPY(arena, tables);
}
