#include "heap_graph.h"

struct heap_graph *heap_graph_new(void)
{
    struct heap_graph graph = {
        g_array_new(false, false, sizeof(struct heap_node)),
        g_array_new(false, false, sizeof(uint64_t)),
        g_array_new(false, false, sizeof(uint64_t)),
        g_array_new(false, false, sizeof(struct event_root)),
        g_string_chunk_new(4096),
        .is_numbered = true,
    };

    return g_memdup2(&graph, sizeof(graph));
}

void heap_graph_free(struct heap_graph *graph)
{
    if (!graph)
        return;
    g_free(graph->slots);
    g_string_chunk_free(graph->names);
    g_array_unref(graph->roots);
    g_array_unref(graph->references);
    g_array_unref(graph->addresses);
    g_array_unref(graph->nodes);
    g_free(graph);
}

static void claim_references(struct heap_node *node, uint64_t count)
{
    node->references_end += (uint32_t)MIN(count, MAX_SNAPSHOT_REFERENCES - node->references_end);
}

void heap_graph_add_object(struct heap_graph *graph, uint64_t address, uint32_t type,
                           uint64_t bytes, uint64_t references)
{
    uint32_t count = graph->nodes->len;
    struct heap_node node = {bytes, type};

    graph->is_partial |= count == MAX_SNAPSHOT_OBJECTS;
    if (count == MAX_SNAPSHOT_OBJECTS)
        return;
    if (count)
        node.references_end =
            g_array_index(graph->nodes, struct heap_node, count - 1).references_end;
    claim_references(&node, references);
    graph->is_numbered &= address == heap_graph_number(count);
    g_array_append_val(graph->nodes, node);
    g_array_append_val(graph->addresses, address);
}

void heap_graph_add_references(struct heap_graph *graph, const uint64_t *addresses, size_t count)
{
    size_t room = MAX_SNAPSHOT_REFERENCES - graph->references->len;

    graph->is_partial |= count > room;
    g_array_append_vals(graph->references, addresses, (guint)MIN(count, room));
}

void heap_graph_add_root(struct heap_graph *graph, const struct event_root *root)
{
    if (graph->roots->len == MAX_SNAPSHOT_ROOTS) {
        graph->is_partial = true;
        return;
    }

    struct event_root own = {root->address, root->kind,
                             g_string_chunk_insert_const(graph->names, root->name)};

    g_array_append_val(graph->roots, own);
}

void heap_graph_add_event(struct heap_graph *graph, const struct event_object *object)
{
    uint32_t count = graph->nodes->len;

    if (object->bytes)
        heap_graph_add_object(graph, object->address, object->type, object->bytes,
                              object->reference_count);
    else if (count && g_array_index(graph->addresses, uint64_t, count - 1) == object->address)
        claim_references(&g_array_index(graph->nodes, struct heap_node, count - 1),
                         object->reference_count);
    else
        return;
    heap_graph_add_references(graph, object->references, object->reference_count);
}

void heap_graph_cut(struct heap_graph *graph, uint32_t objects, uint32_t roots)
{
    g_array_set_size(graph->nodes, MIN(objects, graph->nodes->len));
    g_array_set_size(graph->addresses, graph->nodes->len);
    g_array_set_size(graph->roots, MIN(roots, graph->roots->len));
    graph->is_partial = true;
}

/* The slot that has the address's node, counted from 1, or else a free one. */
static uint32_t *slot_of(const struct heap_graph *graph, uint64_t address)
{
    const uint64_t *addresses = (void *)graph->addresses->data;
    uint64_t mixed = address * graph->multiplier;
    uint64_t at = (mixed ^ mixed >> 29) * graph->multiplier >> (64 - graph->slot_bits);

    while (graph->slots[at] && addresses[graph->slots[at] - 1] != address)
        at = (at + 1) & ((UINT64_C(1) << graph->slot_bits) - 1);
    return &graph->slots[at];
}

/* GLib's table would take four times the memory. */
bool heap_graph_index(struct heap_graph *graph, uint32_t count)
{
    if (graph->is_numbered)
        return true;
    if (!graph->slots) {
        graph->slot_bits = g_bit_storage(graph->nodes->len + graph->nodes->len / 2);
        graph->slots = g_new0(uint32_t, UINT64_C(1) << graph->slot_bits);
        graph->multiplier =
            (uint64_t)g_random_int() << 32 | g_random_int() | 1; /* no log can aim at it */
    }
    for (; count && graph->indexed < graph->nodes->len; count--, graph->indexed++)
        *slot_of(graph, g_array_index(graph->addresses, uint64_t, graph->indexed)) =
            graph->indexed + 1;
    return graph->indexed == graph->nodes->len;
}

uint32_t heap_graph_find(const struct heap_graph *graph, uint64_t address)
{
    if (!graph->is_numbered)
        return *slot_of(graph, address) - 1;
    return address % 8 == 0 && address / 8 - 1 < graph->nodes->len ? (uint32_t)(address / 8 - 1)
                                                                   : NO_OBJECT;
}
