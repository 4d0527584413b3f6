#include "shots.h"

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

struct shot {
    struct shot_row row;      /* without types */
    struct heap_graph *graph; /* until it is reduced */
    GArray *sums;
    GStringChunk *root_names;
};

struct shots {
    const struct recording *recording;
    GPtrArray *all;
    GHashTable *open; /* PID -> struct shot */
    GThread *reducer;
    uint64_t wall_offset_ns;
};

static void free_shot(void *pointer)
{
    struct shot *shot = pointer;

    heap_graph_free(shot->graph);
    g_array_unref(shot->sums);
    g_string_chunk_free(shot->root_names);
    g_free(shot);
}

struct shots *shots_new(const struct recording *recording)
{
    struct shots shots = {recording, g_ptr_array_new_with_free_func(free_shot),
                          g_hash_table_new(NULL, NULL)};

    return g_memdup2(&shots, sizeof(shots));
}

void shots_free(struct shots *shots)
{
    g_clear_pointer(&shots->reducer, g_thread_join);
    g_hash_table_unref(shots->open);
    g_ptr_array_unref(shots->all);
    g_free(shots);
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
    struct shot *shot = pointer;
    struct object_graph graph = object_graph_of(g_steal_pointer(&shot->graph));

    count_types(&graph, shot->sums);

    g_autofree struct root_path *paths = root_paths_of(&graph, shot->sums->len);
    g_autofree uint64_t *retained = g_new0(uint64_t, shot->sums->len + 1);

    g_clear_pointer(&graph.order, g_free);
    g_clear_pointer(&graph.parents, g_free);
    dominators_add_retained(&graph, retained, shot->sums->len);
    for (guint i = 0; i < shot->sums->len; i++) {
        struct type_sums *sums = &g_array_index(shot->sums, struct type_sums, i);

        sums->retained_bytes = retained[i];
        sums->path = paths[i];
        sums->path.root = g_string_chunk_insert_const(shot->root_names, paths[i].root);
    }
    shot->row.references = graph.references;
    shot->row.roots = graph.root_names->len;
    object_graph_clear(&graph);
    return NULL;
}

static void end_shot(struct shots *shots, struct shot *shot, bool is_partial)
{
    g_hash_table_remove(shots->open, GUINT_TO_POINTER(shot->row.pid));
    shot->row.is_partial = is_partial || shot->graph->is_partial;
    g_clear_pointer(&shots->reducer, g_thread_join);
    if (shot->graph->nodes->len < LEAST_OBJECTS_FOR_A_THREAD)
        reduce(shot);
    else
        shots->reducer = g_thread_new("heap", reduce, shot);
}

static void end_open_shots(struct shots *shots)
{
    g_autoptr(GList) open = g_hash_table_get_values(shots->open);

    for (GList *link = open; link; link = link->next)
        end_shot(shots, link->data, true);
}

static void begin_shot(struct shots *shots, const struct event *event)
{
    struct shot shot = {{event->pid, event->time_ns, event->time_ns + shots->wall_offset_ns},
                        heap_graph_new(),
                        g_array_new(false, false, sizeof(struct type_sums)),
                        g_string_chunk_new(1024)};

    g_ptr_array_add(shots->all, g_memdup2(&shot, sizeof(shot)));
    g_hash_table_insert(shots->open, GUINT_TO_POINTER(event->pid),
                        shots->all->pdata[shots->all->len - 1]);
}

void shots_consume(struct shots *shots, const struct event *event)
{
    if (event->kind == EVENT_SETTINGS)
        shots->wall_offset_ns = event->settings.wall_time_ms * NS_PER_MS - event->time_ns;
    if (event->kind < EVENT_SHOT_BEGIN || event->kind > EVENT_SHOT_END)
        return;

    struct shot *shot = g_hash_table_lookup(shots->open, GUINT_TO_POINTER(event->pid));

    if (shot && event->kind == EVENT_SHOT_OBJECT)
        heap_graph_add_event(shot->graph, &event->object);
    else if (shot && event->kind == EVENT_SHOT_ROOT)
        heap_graph_add_root(shot->graph, &event->root);
    else if (shot)
        end_shot(shots, shot, event->kind == EVENT_SHOT_BEGIN || event->is_partial);
    if (event->kind == EVENT_SHOT_BEGIN && recording_keeps_time(shots->recording, event->time_ns))
        begin_shot(shots, event);
}

static GPtrArray *spell_path(const struct shots *shots, const struct shot *shot,
                             const struct root_path *path, const struct name_table *names)
{
    GPtrArray *steps = g_ptr_array_new();

    g_ptr_array_add(steps, (char *)name_table_intern(shots->recording->names, path->root));
    for (uint32_t i = 0; i < path->length; i++) {
        uint32_t place = path->types[i];

        g_ptr_array_add(
            steps,
            (char *)(place == PATH_GAP
                         ? "..."
                         : name_table_type(
                               names, g_array_index(shot->sums, struct type_sums, place).type)));
    }
    return steps;
}

static void clear_type(void *type)
{
    g_clear_pointer(&((struct shot_type *)type)->path, g_ptr_array_unref);
}

static int compare_types(const void *left, const void *right)
{
    const struct shot_type *a = left, *b = right;
    int order = amounts_compare(a->amount, b->amount);

    return order ? order : strcmp(a->name, b->name);
}

static struct shot_row tabulate_shot(const struct shots *shots, const struct shot *shot,
                                     const struct name_table *names, struct sieve *sieve)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct shot_row row = shot->row;

    row.types = g_array_new(false, true, sizeof(struct shot_type));
    g_array_set_clear_func(row.types, clear_type);
    for (guint i = 0; i < shot->sums->len; i++) {
        const struct type_sums *sums = &g_array_index(shot->sums, struct type_sums, i);

        if (!sieve_keeps_type(sieve, sums->type))
            continue;

        guint index = named_row(row.types, indexes, name_table_type(names, sums->type));
        struct shot_type *type = &g_array_index(row.types, struct shot_type, index);

        amount_add(&row.total, sums->amount);
        amount_add(&type->amount, sums->amount);
        saturating_add(&type->retained_bytes, sums->retained_bytes);
        if (sums->path.objects <= type->path_objects)
            continue;
        clear_type(type);
        type->path_objects = sums->path.objects;
        type->path = spell_path(shots, shot, &sums->path, names);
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
        const struct shot_row *row =
            &g_array_index(rows, struct shot_row, are_last ? rows->len - 1 - n : n);

        if (row->is_partial || !g_hash_table_add(seen, GUINT_TO_POINTER(row->pid)))
            continue;
        amount_add(&tables->total, row->total);
        for (guint i = 0; i < row->types->len; i++) {
            const struct shot_type *type = &g_array_index(row->types, struct shot_type, i);
            guint index = named_row(tables->types, indexes, type->name);

            amount_add(&g_array_index(tables->types, struct type_row, index).amount, type->amount);
        }
    }
    return g_hash_table_size(seen);
}

struct shot_tables shots_tabulate(struct shots *shots, const struct name_table *names,
                                  struct sieve *sieve)
{
    struct shot_tables tables = {g_array_new(false, false, sizeof(struct shot_row))};
    guint whole = 0;

    end_open_shots(shots);
    g_clear_pointer(&shots->reducer, g_thread_join);
    for (guint i = 0; i < shots->all->len; i++) {
        const struct shot *shot = shots->all->pdata[i];

        if (!sieve_keeps_process(sieve, shot->row.pid))
            continue;

        struct shot_row row = tabulate_shot(shots, shot, names, sieve);

        whole += !row.is_partial;
        g_array_append_val(tables.shots, row);
    }
    add_up_ends(tables.shots, false, &tables.first);
    tables.has_whole = whole;
    tables.has_growth = add_up_ends(tables.shots, true, &tables.last) < whole;
    return tables;
}

void shot_tables_clear(struct shot_tables *tables)
{
    for (guint i = 0; i < tables->shots->len; i++)
        g_array_unref(g_array_index(tables->shots, struct shot_row, i).types);
    g_array_unref(tables->shots);
    site_tables_clear(&tables->first);
    site_tables_clear(&tables->last);
}
