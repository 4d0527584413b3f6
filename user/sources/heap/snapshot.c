#include "snapshot.h"

#include "source.h"

#define STEPS_AT_A_TIME 20000
#define REFERENCES_IN_AN_EVENT 512

/* At the peak, when both this graph and the analysis's copy of it are whole. */
#define OBJECT_COST_BYTES 64
#define REFERENCE_COST_BYTES 16
#define ROOT_COST_BYTES 64

struct snapshot *snapshot_new(uint32_t pid, struct catalog *catalog, struct memory_share *share)
{
    return g_memdup2(&(struct snapshot){heap_graph_new(), catalog, pid, share},
                     sizeof(struct snapshot));
}

void snapshot_free(struct snapshot *snapshot)
{
    heap_graph_free(snapshot->graph);
    memory_share_free(snapshot->share);
    g_free(snapshot);
}

bool snapshot_is_too_big(const struct snapshot *snapshot)
{
    return snapshot->cost_bytes > snapshot->most_bytes;
}

static bool can_afford(struct snapshot *snapshot, uint64_t bytes)
{
    if (snapshot_is_too_big(snapshot))
        return false;
    snapshot->cost_bytes += bytes;
    if (!snapshot_is_too_big(snapshot))
        return true;
    heap_graph_free(snapshot->graph);
    snapshot->graph = heap_graph_new();
    return false;
}

static void add_object(void *context, uint64_t address, struct type_info *type, uint64_t bytes,
                       uint64_t references)
{
    struct snapshot *snapshot = context;

    if (can_afford(snapshot, OBJECT_COST_BYTES))
        heap_graph_add_object(snapshot->graph, address, source_type_id(snapshot->catalog, type),
                              bytes, references);
}

static void add_reference(void *snapshot, uint64_t address)
{
    if (can_afford(snapshot, REFERENCE_COST_BYTES))
        heap_graph_add_references(((struct snapshot *)snapshot)->graph, &address, 1);
}

static void add_root(void *snapshot, const struct event_root *root)
{
    if (can_afford(snapshot, ROOT_COST_BYTES))
        heap_graph_add_root(((struct snapshot *)snapshot)->graph, root);
}

static bool is_held(void *context)
{
    struct snapshot *snapshot = context;

    if (snapshot_is_too_big(snapshot) || !snapshot->is_held(snapshot->context)) {
        heap_graph_cut(snapshot->graph, snapshot->sure_objects, snapshot->sure_roots);
        return false;
    }
    snapshot->sure_objects = snapshot->graph->nodes->len;
    snapshot->sure_roots = snapshot->graph->roots->len;
    return true;
}

struct heap_sink snapshot_sink(struct snapshot *snapshot, struct symbolizer *symbolizer)
{
    return (struct heap_sink){symbolizer, snapshot, add_object, add_reference, add_root, is_held};
}

static struct event event_of(const struct snapshot *snapshot, enum event_kind kind)
{
    return (struct event){kind, snapshot->pid, 0, snapshot->time_ns};
}

/* Returns how many references it has looked at. */
static uint32_t write_object(const struct snapshot *snapshot, uint32_t index,
                             struct event_sink sink)
{
    const struct heap_graph *graph = snapshot->graph;
    const struct heap_node *node = &g_array_index(graph->nodes, struct heap_node, index);
    uint32_t first = heap_graph_first_reference(graph, index),
             end = heap_graph_first_reference(graph, index + 1);
    uint64_t references[REFERENCES_IN_AN_EVENT];
    struct event event = event_of(snapshot, EVENT_SNAPSHOT_OBJECT);
    struct event_object *object = &event.object;

    *object =
        (struct event_object){heap_graph_number(index), node->bytes, node->type, 0, references};
    for (uint32_t at = first; at < end; at++) {
        uint32_t target = heap_graph_find(graph, g_array_index(graph->references, uint64_t, at));

        if (target == NO_OBJECT)
            continue;
        if (object->reference_count == REFERENCES_IN_AN_EVENT) {
            event_emit(sink, &event);
            object->bytes = object->reference_count = 0;
        }
        references[object->reference_count++] = heap_graph_number(target);
    }
    event_emit(sink, &event);
    return end - first;
}

static void write_root(const struct snapshot *snapshot, uint32_t index, struct event_sink sink)
{
    struct event event = event_of(snapshot, EVENT_SNAPSHOT_ROOT);

    event.root = g_array_index(snapshot->graph->roots, struct event_root, index);

    uint32_t target = heap_graph_find(snapshot->graph, event.root.address);

    event.root.address = heap_graph_number(target);
    if (target != NO_OBJECT)
        event_emit(sink, &event);
}

bool snapshot_write_some(struct snapshot *snapshot, struct event_sink sink)
{
    struct event mark = event_of(snapshot, EVENT_SNAPSHOT_BEGIN);
    uint64_t steps = 0;

    if (!snapshot->has_begun)
        event_emit(sink, &mark);
    snapshot->has_begun = true;
    if (!heap_graph_index(snapshot->graph, STEPS_AT_A_TIME))
        return true;
    for (; steps < STEPS_AT_A_TIME && snapshot->written_objects < snapshot->graph->nodes->len;
         steps++)
        steps += write_object(snapshot, snapshot->written_objects++, sink);
    for (; steps < STEPS_AT_A_TIME && snapshot->written_roots < snapshot->graph->roots->len;
         steps++)
        write_root(snapshot, snapshot->written_roots++, sink);
    if (steps >= STEPS_AT_A_TIME)
        return true;
    mark.kind = EVENT_SNAPSHOT_END;
    mark.is_partial = snapshot->graph->is_partial;
    event_emit(sink, &mark);
    return false;
}
