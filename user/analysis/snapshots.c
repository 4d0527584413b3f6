#include "snapshots.h"

#include "dominators.h"
#include "saturate.h"

#include <allocbpf/units.h>

#define LEAST_OBJECTS_FOR_A_THREAD 10000

struct type_sums {
    uint32_t type;
    struct amount amount;
    uint64_t retained_bytes;
    struct root_path path;
};

struct snapshot {
    struct snapshot_row row;  /* without types */
    struct heap_graph *graph; /* until it is reduced */
    GArray *sums;
    GStringChunk *root_names;
};

struct snapshots {
    const struct recording *recording;
    GPtrArray *all;
    GHashTable *open; /* PID -> struct snapshot */
    GThread *reducer;
    uint64_t wall_offset_ns;
};

static void free_snapshot(void *pointer)
{
    struct snapshot *snapshot = pointer;

    heap_graph_free(snapshot->graph);
    g_array_unref(snapshot->sums);
    g_string_chunk_free(snapshot->root_names);
    g_free(snapshot);
}

struct snapshots *snapshots_new(const struct recording *recording)
{
    struct snapshots snapshots = {recording, g_ptr_array_new_with_free_func(free_snapshot),
                                  g_hash_table_new(NULL, NULL)};

    return g_memdup2(&snapshots, sizeof(snapshots));
}

void snapshots_free(struct snapshots *snapshots)
{
    g_clear_pointer(&snapshots->reducer, g_thread_join);
    g_hash_table_unref(snapshots->open);
    g_ptr_array_unref(snapshots->all);
    g_free(snapshots);
}

/* Gives the types dense numbers, which are their places among the sums. */
static void count_types(struct object_graph *graph, GArray *sums)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

    for (struct heap_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, GUINT_TO_POINTER(node->type)));

        if (!place) {
            place = g_array_append_vals(sums, &(struct type_sums){node->type}, 1)->len;
            g_hash_table_insert(places, GUINT_TO_POINTER(node->type), GUINT_TO_POINTER(place));
        }
        node->type = place - 1;
        amount_add(&g_array_index(sums, struct type_sums, node->type).amount,
                   (struct amount){node->bytes, 1});
    }
}

static void *reduce(void *pointer)
{
    struct snapshot *snapshot = pointer;
    struct object_graph graph = object_graph_of(g_steal_pointer(&snapshot->graph));

    count_types(&graph, snapshot->sums);

    g_autofree struct root_path *paths = root_paths_of(&graph, snapshot->sums->len);
    g_autofree uint64_t *retained = g_new0(uint64_t, snapshot->sums->len + 1);

    g_clear_pointer(&graph.order, g_free);
    g_clear_pointer(&graph.parents, g_free);
    dominators_add_retained(&graph, retained, snapshot->sums->len);
    for (guint i = 0; i < snapshot->sums->len; i++) {
        struct type_sums *sums = &g_array_index(snapshot->sums, struct type_sums, i);

        sums->retained_bytes = retained[i];
        sums->path = paths[i];
        sums->path.root = g_string_chunk_insert_const(snapshot->root_names, paths[i].root);
    }
    snapshot->row.references = graph.references;
    snapshot->row.roots = graph.root_names->len;
    object_graph_clear(&graph);
    return NULL;
}

static void end_snapshot(struct snapshots *snapshots, struct snapshot *snapshot, bool is_partial)
{
    g_hash_table_remove(snapshots->open, GUINT_TO_POINTER(snapshot->row.pid));
    snapshot->row.is_partial = is_partial || snapshot->graph->is_partial;
    g_clear_pointer(&snapshots->reducer, g_thread_join);
    if (snapshot->graph->nodes->len < LEAST_OBJECTS_FOR_A_THREAD)
        reduce(snapshot);
    else
        snapshots->reducer = g_thread_new("heap", reduce, snapshot);
}

static void end_open_snapshots(struct snapshots *snapshots)
{
    g_autoptr(GList) open = g_hash_table_get_values(snapshots->open);

    for (GList *link = open; link; link = link->next)
        end_snapshot(snapshots, link->data, true);
}

static void begin_snapshot(struct snapshots *snapshots, const struct event *event)
{
    struct snapshot snapshot = {
        {event->pid, event->time_ns, event->time_ns + snapshots->wall_offset_ns},
        heap_graph_new(),
        g_array_new(false, false, sizeof(struct type_sums)),
        g_string_chunk_new(1024)};

    g_ptr_array_add(snapshots->all, g_memdup2(&snapshot, sizeof(snapshot)));
    g_hash_table_insert(snapshots->open, GUINT_TO_POINTER(event->pid),
                        snapshots->all->pdata[snapshots->all->len - 1]);
}

void snapshots_consume(struct snapshots *snapshots, const struct event *event)
{
    if (event->kind == EVENT_SETTINGS)
        snapshots->wall_offset_ns = event->settings.wall_time_ms * NS_PER_MS - event->time_ns;
    if (event->kind < EVENT_SNAPSHOT_BEGIN || event->kind > EVENT_SNAPSHOT_END)
        return;

    struct snapshot *snapshot = g_hash_table_lookup(snapshots->open, GUINT_TO_POINTER(event->pid));

    if (snapshot && event->kind == EVENT_SNAPSHOT_OBJECT)
        heap_graph_add_event(snapshot->graph, &event->object);
    else if (snapshot && event->kind == EVENT_SNAPSHOT_ROOT)
        heap_graph_add_root(snapshot->graph, &event->root);
    else if (snapshot)
        end_snapshot(snapshots, snapshot, event->kind == EVENT_SNAPSHOT_BEGIN || event->is_partial);
    if (event->kind == EVENT_SNAPSHOT_BEGIN &&
        recording_keeps_time(snapshots->recording, event->time_ns))
        begin_snapshot(snapshots, event);
}

static GPtrArray *spell_path(const struct snapshots *snapshots, const struct snapshot *snapshot,
                             const struct root_path *path, const struct name_table *names)
{
    GPtrArray *steps = g_ptr_array_new();

    g_ptr_array_add(steps, (char *)name_table_intern(snapshots->recording->names, path->root));
    for (uint32_t i = 0; i < path->length; i++) {
        uint32_t place = path->types[i];

        g_ptr_array_add(
            steps,
            (char *)(place == PATH_GAP
                         ? "..."
                         : name_table_type(
                               names,
                               g_array_index(snapshot->sums, struct type_sums, place).type)));
    }
    return steps;
}

static void clear_type(void *type)
{
    g_clear_pointer(&((struct snapshot_type *)type)->path, g_ptr_array_unref);
}

static int compare_types(const void *left, const void *right)
{
    const struct snapshot_type *a = left, *b = right;
    int order = amounts_compare(a->amount, b->amount);

    return order ? order : strcmp(a->name, b->name);
}

static struct snapshot_row tabulate_snapshot(const struct snapshots *snapshots,
                                             const struct snapshot *snapshot,
                                             const struct name_table *names, struct sieve *sieve)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct snapshot_row row = snapshot->row;

    row.types = g_array_new(false, true, sizeof(struct snapshot_type));
    g_array_set_clear_func(row.types, clear_type);
    for (guint i = 0; i < snapshot->sums->len; i++) {
        const struct type_sums *sums = &g_array_index(snapshot->sums, struct type_sums, i);

        if (!sieve_keeps_type(sieve, sums->type))
            continue;

        guint index = named_row(row.types, indexes, name_table_type(names, sums->type));
        struct snapshot_type *type = &g_array_index(row.types, struct snapshot_type, index);

        amount_add(&row.total, sums->amount);
        amount_add(&type->amount, sums->amount);
        saturating_add(&type->retained_bytes, sums->retained_bytes);
        if (sums->path.objects <= type->path_objects)
            continue;
        clear_type(type);
        type->path_objects = sums->path.objects;
        type->path = spell_path(snapshots, snapshot, &sums->path, names);
    }
    g_array_sort(row.types, compare_types);
    return row;
}

/* Returns how many snapshots it adds up. */
static guint add_up_ends(const GArray *rows, bool are_last, struct site_tables *tables)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL),
                          indexes = g_hash_table_new(NULL, NULL);

    tables->types = g_array_new(false, true, sizeof(struct type_row));
    for (guint n = 0; n < rows->len; n++) {
        const struct snapshot_row *row =
            &g_array_index(rows, struct snapshot_row, are_last ? rows->len - 1 - n : n);

        if (row->is_partial || !g_hash_table_add(seen, GUINT_TO_POINTER(row->pid)))
            continue;
        amount_add(&tables->total, row->total);
        for (guint i = 0; i < row->types->len; i++) {
            const struct snapshot_type *type = &g_array_index(row->types, struct snapshot_type, i);
            guint index = named_row(tables->types, indexes, type->name);

            amount_add(&g_array_index(tables->types, struct type_row, index).amount, type->amount);
        }
    }
    return g_hash_table_size(seen);
}

struct snapshot_tables snapshots_tabulate(struct snapshots *snapshots,
                                          const struct name_table *names, struct sieve *sieve)
{
    struct snapshot_tables tables = {g_array_new(false, false, sizeof(struct snapshot_row))};
    guint whole = 0;

    end_open_snapshots(snapshots);
    g_clear_pointer(&snapshots->reducer, g_thread_join);
    for (guint i = 0; i < snapshots->all->len; i++) {
        const struct snapshot *snapshot = snapshots->all->pdata[i];

        if (!sieve_keeps_process(sieve, snapshot->row.pid))
            continue;

        struct snapshot_row row = tabulate_snapshot(snapshots, snapshot, names, sieve);

        whole += !row.is_partial;
        g_array_append_val(tables.snapshots, row);
    }
    add_up_ends(tables.snapshots, false, &tables.first);
    tables.has_whole = whole;
    tables.has_growth = add_up_ends(tables.snapshots, true, &tables.last) < whole;
    return tables;
}

void snapshot_tables_clear(struct snapshot_tables *tables)
{
    for (guint i = 0; i < tables->snapshots->len; i++)
        g_array_unref(g_array_index(tables->snapshots, struct snapshot_row, i).types);
    g_array_unref(tables->snapshots);
    site_tables_clear(&tables->first);
    site_tables_clear(&tables->last);
}
