#include "shot.h"

#include "source.h"

#define STEPS_AT_A_TIME 20000
#define REFERENCES_IN_AN_EVENT 512

/* At the peak, when both this graph and the analysis's copy of it are whole. */
#define OBJECT_COST_BYTES 64
#define REFERENCE_COST_BYTES 16
#define ROOT_COST_BYTES 64

struct shot *shot_new(uint32_t pid, struct catalog *catalog, struct memory_share *share)
{
    return g_memdup2(&(struct shot){heap_graph_new(), catalog, pid, share}, sizeof(struct shot));
}

void shot_free(struct shot *shot)
{
    heap_graph_free(shot->graph);
    memory_share_free(shot->share);
    g_free(shot);
}

bool shot_is_too_big(const struct shot *shot)
{
    return shot->cost_bytes > shot->most_bytes;
}

static bool can_afford(struct shot *shot, uint64_t bytes)
{
    if (shot_is_too_big(shot))
        return false;
    shot->cost_bytes += bytes;
    if (!shot_is_too_big(shot))
        return true;
    heap_graph_free(shot->graph);
    shot->graph = heap_graph_new();
    return false;
}

static void add_object(void *context, uint64_t address, struct type_info *type, uint64_t bytes,
                       uint64_t references)
{
    struct shot *shot = context;

    if (can_afford(shot, OBJECT_COST_BYTES))
        heap_graph_add_object(shot->graph, address, source_type_id(shot->catalog, type), bytes,
                              references);
}

static void add_reference(void *shot, uint64_t address)
{
    if (can_afford(shot, REFERENCE_COST_BYTES))
        heap_graph_add_references(((struct shot *)shot)->graph, &address, 1);
}

static void add_root(void *shot, const struct event_root *root)
{
    if (can_afford(shot, ROOT_COST_BYTES))
        heap_graph_add_root(((struct shot *)shot)->graph, root);
}

static bool is_held(void *context)
{
    struct shot *shot = context;

    if (shot_is_too_big(shot) || !shot->is_held(shot->context)) {
        heap_graph_cut(shot->graph, shot->sure_objects, shot->sure_roots);
        return false;
    }
    shot->sure_objects = shot->graph->nodes->len;
    shot->sure_roots = shot->graph->roots->len;
    return true;
}

struct heap_sink shot_sink(struct shot *shot, struct symbolizer *symbolizer)
{
    return (struct heap_sink){symbolizer, shot, add_object, add_reference, add_root, is_held};
}

static struct event event_of(const struct shot *shot, enum event_kind kind)
{
    return (struct event){kind, shot->pid, 0, shot->time_ns};
}

/* Returns how many references it has looked at. */
static uint32_t write_object(const struct shot *shot, uint32_t index, struct event_sink sink)
{
    const struct heap_graph *graph = shot->graph;
    const struct heap_node *node = &g_array_index(graph->nodes, struct heap_node, index);
    uint32_t first = heap_graph_first_reference(graph, index),
             end = heap_graph_first_reference(graph, index + 1);
    uint64_t references[REFERENCES_IN_AN_EVENT];
    struct event event = event_of(shot, EVENT_SHOT_OBJECT);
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

static void write_root(const struct shot *shot, uint32_t index, struct event_sink sink)
{
    struct event event = event_of(shot, EVENT_SHOT_ROOT);

    event.root = g_array_index(shot->graph->roots, struct event_root, index);

    uint32_t target = heap_graph_find(shot->graph, event.root.address);

    event.root.address = heap_graph_number(target);
    if (target != NO_OBJECT)
        event_emit(sink, &event);
}

bool shot_write_some(struct shot *shot, struct event_sink sink)
{
    struct event mark = event_of(shot, EVENT_SHOT_BEGIN);
    uint64_t steps = 0;

    if (!shot->has_begun)
        event_emit(sink, &mark);
    shot->has_begun = true;
    if (!heap_graph_index(shot->graph, STEPS_AT_A_TIME))
        return true;
    for (; steps < STEPS_AT_A_TIME && shot->written_objects < shot->graph->nodes->len; steps++)
        steps += write_object(shot, shot->written_objects++, sink);
    for (; steps < STEPS_AT_A_TIME && shot->written_roots < shot->graph->roots->len; steps++)
        write_root(shot, shot->written_roots++, sink);
    if (steps >= STEPS_AT_A_TIME)
        return true;
    mark.kind = EVENT_SHOT_END;
    mark.is_partial = shot->graph->is_partial;
    event_emit(sink, &mark);
    return false;
}
