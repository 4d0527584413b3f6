#include "object_graph.h"

#include "rows.h"

struct search {
    struct object_graph *graph;
    GArray *targets;
    uint32_t found, expanded; /* of `order` */
};

static GArray *resolve_references(struct heap_graph *graph)
{
    GArray *targets = g_array_sized_new(false, false, sizeof(uint32_t), graph->references->len);
    struct heap_node *nodes = (void *)graph->nodes->data;
    uint32_t at = 0;

    for (uint32_t node = 0; node < graph->nodes->len; node++) {
        for (uint32_t end = heap_graph_first_reference(graph, node + 1); at < end; at++) {
            uint32_t target =
                heap_graph_find(graph, g_array_index(graph->references, uint64_t, at));

            if (target != NO_OBJECT)
                g_array_append_val(targets, target);
        }
        nodes[node].references_end = targets->len;
    }
    return targets;
}

static void reach(struct search *search, uint32_t object, uint32_t parent)
{
    if (search->graph->parents[object] != NO_OBJECT)
        return;
    search->graph->parents[object] = parent;
    search->graph->order[search->found++] = object;
}

static void spread(struct search *search)
{
    const struct object_graph *graph = search->graph;

    for (; search->expanded < search->found; search->expanded++) {
        uint32_t object = graph->order[search->expanded];

        for (uint32_t at = first_target(graph, object); at < first_target(graph, object + 1); at++)
            reach(search, g_array_index(search->targets, uint32_t, at), object);
    }
}

static void add_root(struct search *search, uint32_t object, const char *name)
{
    g_array_append_val(search->targets, object);
    g_ptr_array_add(search->graph->root_names, (char *)name);
    reach(search, object, search->graph->count);
}

/* The roots' addresses are numbers by now. */
static void add_known_roots(struct search *search, const GArray *roots)
{
    for (unsigned kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        FOR_EACH_ROW (const struct event_root, root, roots)
            if (root->kind == kind && root->address != NO_OBJECT &&
                (kind != ROOT_PASSING || search->graph->parents[root->address] == NO_OBJECT))
                add_root(search, (uint32_t)root->address, root->name);
        spread(search);
    }
}

/* Those that nothing refers to come first. The rest hang on cycles. */
static void add_other_roots(struct search *search)
{
    const struct object_graph *graph = search->graph;
    g_autofree bool *is_target = g_new0(bool, graph->count + 1);

    for (uint32_t at = 0; at < graph->references; at++)
        is_target[g_array_index(search->targets, uint32_t, at)] = true;
    for (int round = 0; round < 2; round++) {
        for (uint32_t object = 0; object < graph->count; object++) {
            if (graph->parents[object] == NO_OBJECT && (round || !is_target[object]))
                add_root(search, object, NAME_OTHER_ROOT);
            spread(search);
        }
    }
}

struct object_graph object_graph_of(struct heap_graph *graph)
{
    struct object_graph objects = {graph->nodes->len, .root_names = g_ptr_array_new(),
                                   .names = graph->names};
    g_autoptr(GArray) roots = g_array_ref(graph->roots);

    heap_graph_index(graph, UINT32_MAX);
    FOR_EACH_ROW (struct event_root, root, roots)
        root->address = heap_graph_find(graph, root->address);

    struct search search = {&objects, resolve_references(graph)};

    objects.references = search.targets->len;
    g_array_append_vals(graph->nodes, &(struct heap_node){0}, 1);
    objects.nodes = g_array_steal(graph->nodes, NULL);
    graph->names = g_string_chunk_new(1);
    heap_graph_free(graph);

    objects.order = g_new(uint32_t, objects.count + 1);
    objects.parents =
        memset(g_new(uint32_t, objects.count + 1), 0xff, sizeof(uint32_t) * (objects.count + 1));
    add_known_roots(&search, roots);
    add_other_roots(&search);
    objects.nodes[objects.count].references_end = search.targets->len;
    objects.targets = (void *)g_array_free(search.targets, false);
    return objects;
}

void object_graph_clear(struct object_graph *graph)
{
    g_free(graph->parents);
    g_free(graph->order);
    g_string_chunk_free(graph->names);
    g_ptr_array_unref(graph->root_names);
    g_free(graph->targets);
    g_free(graph->nodes);
}
