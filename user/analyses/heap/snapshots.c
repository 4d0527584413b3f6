#include "snapshots.h"

#include "dominators.h"
#include "root_paths.h"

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

static void free_snapshot(void *pointer)
{
    struct snapshot *snapshot = pointer;

    heap_graph_free(snapshot->graph);
    g_array_unref(snapshot->sums);
    g_string_chunk_free(snapshot->root_names);
    g_free(snapshot);
}

static void join_reducer(void *snapshots)
{
    g_clear_pointer(&((struct snapshots *)snapshots)->reducer, g_thread_join);
}

void snapshots_init(void *state)
{
    struct snapshots *snapshots = state;
    Arena *arena = snapshots->recording->arena;

    snapshots->all =
        ARENA_KEEP(arena, g_ptr_array_new_with_free_func(free_snapshot), g_ptr_array_unref);
    snapshots->open = arena_map(arena, NULL);
    arena_own(arena, snapshots, join_reducer); /* before its snapshot is freed */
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
                   (struct amount){.bytes = node->bytes, .count = 1});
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
        {event->pid, event->time_ns, event->time_ns + snapshots->recording->log_wall_offset_ns},
        heap_graph_new(),
        g_array_new(false, false, sizeof(struct type_sums)),
        g_string_chunk_new(1024)};

    g_ptr_array_add(snapshots->all, g_memdup2(&snapshot, sizeof(snapshot)));
    g_hash_table_insert(snapshots->open, GUINT_TO_POINTER(event->pid),
                        snapshots->all->pdata[snapshots->all->len - 1]);
}

void snapshots_consume(void *state, const struct event *event)
{
    struct snapshots *snapshots = state;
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

static const char **spell_path(struct report *report, const struct snapshot *snapshot,
                               const struct root_path *path)
{
    const char **steps = arena_own(report->arena, g_new0(const char *, path->length + 2), g_free);
    const struct type_sums *sums = (void *)snapshot->sums->data;

    steps[0] = name_table_intern(report->recording->names, path->root);
    for (uint32_t i = 0; i < path->length; i++)
        steps[i + 1] = path->types[i] == PATH_GAP
                           ? "..."
                           : name_table_type(report->names, sums[path->types[i]].type);
    return steps;
}

static struct snapshot_row tabulate_snapshot(const struct snapshot *snapshot, struct report *report)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct snapshot_row row = snapshot->row;

    row.types = ARENA_ROWS(report->arena, snapshot_type);
    FOR_EACH_ROW (const struct type_sums, sums, snapshot->sums) {
        if (!filter_keeps_type(report->filter, sums->type))
            continue;

        struct snapshot_type *type =
            row_named(row.types, indexes, name_table_type(report->names, sums->type));

        type->pid = row.pid;
        type->start_ns = row.start_ns;
        amount_add(&row.total, sums->amount);
        amount_add(&type->amount, sums->amount);
        saturating_add(&type->retained_bytes, sums->retained_bytes);
        if (sums->path.objects > type->path_objects) {
            type->path_objects = sums->path.objects;
            type->path = spell_path(report, snapshot, &sums->path);
        }
        type->path_percent = percent_of(type->path_objects, type->amount.count);
    }
    rows_sort(row.types, KEY(snapshot_type, amount, HEAVIEST_FIRST),
              KEY(snapshot_type, name, ALPHABETICAL));
    return row;
}

const GArray *snapshots_tabulate(struct snapshots *snapshots, struct report *report)
{
    GArray *rows = ARENA_ROWS(report->arena, snapshot_row);

    end_open_snapshots(snapshots);
    g_clear_pointer(&snapshots->reducer, g_thread_join);
    for (guint i = 0; i < snapshots->all->len; i++) {
        const struct snapshot *snapshot = snapshots->all->pdata[i];

        if (!filter_keeps_process(report->filter, snapshot->row.pid))
            continue;

        struct snapshot_row row = tabulate_snapshot(snapshot, report);

        g_array_append_val(rows, row);
    }
    return rows;
}
