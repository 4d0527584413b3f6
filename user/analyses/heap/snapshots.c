#include "snapshots.h"

#include "causes.h"
#include "retainers.h"

#define LEAST_OBJECTS_FOR_A_THREAD 10000

struct snapshot {
    struct snapshot_row row;  /* without its tables */
    struct heap_graph *graph; /* until it is reduced */
    struct heap_summary *summary;
    bool keeps_graph;
};

static void free_snapshot(void *pointer)
{
    struct snapshot *snapshot = pointer;

    heap_graph_free(snapshot->graph);
    heap_summary_free(snapshot->summary);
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

static void *reduce(void *pointer)
{
    struct snapshot *snapshot = pointer;

    snapshot->summary = heap_summary_of(g_steal_pointer(&snapshot->graph), snapshot->keeps_graph);
    return NULL;
}

/* Only a process's last graph is kept. */
static void drop_older_graphs(const struct snapshots *snapshots, uint32_t pid)
{
    for (guint i = 0; i < snapshots->all->len; i++) {
        const struct snapshot *older = snapshots->all->pdata[i];

        if (older->summary && older->row.pid == pid)
            g_clear_pointer(&older->summary->graph, heap_graph_free);
    }
}

static void end_snapshot(struct snapshots *snapshots, struct snapshot *snapshot,
                         struct event_snapshot facts)
{
    g_hash_table_remove(snapshots->open, GUINT_TO_POINTER(snapshot->row.pid));
    snapshot->row.facts = facts;
    snapshot->row.facts.is_partial |= snapshot->graph->is_partial;
    snapshot->row.is_too_big = snapshot->graph->is_too_big;
    snapshot->keeps_graph = snapshots->recording->keeps_graphs;
    g_clear_pointer(&snapshots->reducer, g_thread_join);
    if (snapshot->keeps_graph)
        drop_older_graphs(snapshots, snapshot->row.pid);
    if (snapshot->graph->ends->len < LEAST_OBJECTS_FOR_A_THREAD)
        reduce(snapshot);
    else
        snapshots->reducer = g_thread_new("heap", reduce, snapshot);
}

static void end_open_snapshots(struct snapshots *snapshots)
{
    g_autoptr(GList) open = g_hash_table_get_values(snapshots->open);

    for (GList *link = open; link; link = link->next)
        end_snapshot(snapshots, link->data, (struct event_snapshot){.is_partial = true});
}

static void begin_snapshot(struct snapshots *snapshots, const struct event *event)
{
    struct snapshot snapshot = {
        {event->pid, event->time_ns, event->time_ns + snapshots->recording->log_wall_offset_ns},
        heap_graph_new(event->snapshot.room_bytes)};

    g_ptr_array_add(snapshots->all, g_memdup2(&snapshot, sizeof(snapshot)));
    g_hash_table_insert(snapshots->open, GUINT_TO_POINTER(event->pid),
                        snapshots->all->pdata[snapshots->all->len - 1]);
}

void snapshots_consume(void *state, const struct event *event)
{
    struct snapshots *snapshots = state;
    struct snapshot *snapshot = g_hash_table_lookup(snapshots->open, GUINT_TO_POINTER(event->pid));

    if (snapshot && event->kind == EVENT_SNAPSHOT_BEGIN)
        end_snapshot(snapshots, snapshot, (struct event_snapshot){.is_partial = true});
    else if (snapshot && event->kind == EVENT_SNAPSHOT_END)
        end_snapshot(snapshots, snapshot, event->snapshot);
    else if (snapshot)
        heap_graph_add(snapshot->graph, event);
    if (event->kind == EVENT_SNAPSHOT_BEGIN &&
        recording_keeps_time(snapshots->recording, event->time_ns))
        begin_snapshot(snapshots, event);
}

/* Several of the log's types may have its name. */
static void add_sums(struct snapshot_type *type, const struct type_sums *sums,
                     const struct heap_summary *summary, struct report *report)
{
    amount_add(&type->amount, sums->amount);
    saturating_add(&type->retained_bytes, sums->retained_bytes);
    type->pinned += sums->pinned;
    type->paths = type->paths ? type->paths : ARENA_ROWS(report->arena, type_path);
    for (size_t i = 0; i < PATHS_OF_A_TYPE && sums->paths[i] != NO_STEP; i++) {
        struct type_path path = {path_spell(report, summary, sums->paths[i]),
                                 path_text(report, summary, sums->paths[i]),
                                 summary_step(summary, sums->paths[i])->objects};

        g_array_append_val(type->paths, path);
    }
    rows_sort(type->paths, KEY(type_path, objects, LARGEST_FIRST));
    g_array_set_size(type->paths, MIN(type->paths->len, PATHS_OF_A_TYPE));
    FOR_EACH_ROW (struct type_path, path, type->paths)
        path->percent = percent_of(path->objects, type->amount.count);
    type->commonest = type->paths->len ? g_array_index(type->paths, struct type_path, 0)
                                       : (struct type_path){path_spell(report, summary, NO_STEP)};
}

static struct snapshot_row tabulate_snapshot(const struct snapshot *snapshot, struct report *report)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct snapshot_row row = snapshot->row;

    row.summary = snapshot->summary;
    row.references = row.summary->references;
    row.roots = row.summary->roots;
    row.types = ARENA_ROWS(report->arena, snapshot_type);
    row.retainers = retainers_of(report, row.summary, row.pid);
    row.causes = causes_of(report, row.summary, row.pid);
    FOR_EACH_ROW (const struct type_sums, sums, row.summary->types) {
        if (!filter_keeps_type(report->filter, sums->type))
            continue;

        struct snapshot_type *type =
            row_named(row.types, indexes, name_table_type(report->names, sums->type));

        type->pid = row.pid;
        type->start_ns = row.start_ns;
        amount_add(&row.total, sums->amount);
        add_sums(type, sums, row.summary, report);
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
