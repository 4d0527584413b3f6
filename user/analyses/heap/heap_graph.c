#include "heap_graph.h"

#include "rows.h"
#include "word_keys.h"

#define MAX_TEXTS 100
#define MAX_NOTE_BYTES (UINT64_MAX >> 8)

/* At the peak, while dominators are found. */
#define OBJECT_COST_BYTES 32
#define REFERENCE_COST_BYTES 8

#define NUMBERS(type) g_array_new(false, false, sizeof(type))

struct heap_graph *heap_graph_new(uint64_t room_bytes)
{
    const struct heap_graph graph = {.classes = ROWS_OF(size_class),
                                     .object_classes = NUMBERS(uint32_t),
                                     .ends = NUMBERS(uint32_t),
                                     .targets = NUMBERS(uint32_t),
                                     .fields = NUMBERS(uint16_t),
                                     .roots = ROWS_OF(graph_root),
                                     .notes = NUMBERS(struct graph_note),
                                     .texts = ROWS_OF(event_note),
                                     .field_names = g_ptr_array_new(),
                                     .names = g_string_chunk_new(4096),
                                     .room_bytes = room_bytes,
                                     .class_numbers = g_hash_table_new(hash_word, NULL)};

    return g_memdup2(&graph, sizeof(graph));
}

void heap_graph_free(struct heap_graph *graph)
{
    if (!graph)
        return;

    GArray *arrays[] = {graph->classes,   graph->object_classes, graph->ends,  graph->targets,
                        graph->fields,    graph->roots,          graph->notes, graph->texts,
                        graph->addresses, graph->far_targets};

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_array_unref);
    g_ptr_array_unref(graph->field_names);
    g_string_chunk_free(graph->names);
    g_hash_table_unref(graph->class_numbers);
    g_free(graph);
}

static uint32_t number_at(uint64_t address)
{
    return address % 8 == 0 && address / 8 - 1 < MAX_SNAPSHOT_OBJECTS ? (uint32_t)(address / 8 - 1)
                                                                      : NO_OBJECT;
}

/* For Mono's own logs, and for ours once a part is missing. */
static void keep_addresses(struct heap_graph *graph)
{
    graph->addresses = NUMBERS(uint64_t);
    graph->far_targets = NUMBERS(uint64_t);
    for (uint32_t i = 0; i < graph->ends->len; i++)
        g_array_append_vals(graph->addresses, &(uint64_t){snapshot_address(i)}, 1);
    for (uint32_t i = 0; i < graph->targets->len; i++)
        g_array_append_vals(graph->far_targets,
                            &(uint64_t){snapshot_address(numbers_in(graph->targets)[i])}, 1);
}

static uint32_t count_in_class(struct heap_graph *graph, const struct event_object *object)
{
    void *key = GSIZE_TO_POINTER(object->bytes << 32 | object->type);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(graph->class_numbers, key));

    if (!place ||
        g_array_index(graph->classes, struct size_class, place - 1).bytes != object->bytes) {
        place = g_array_append_vals(graph->classes,
                                    &(struct size_class){object->type, object->bytes}, 1)
                    ->len;
        g_hash_table_insert(graph->class_numbers, key, GUINT_TO_POINTER(place));
    }
    g_array_index(graph->classes, struct size_class, place - 1).count++;
    return place - 1;
}

static void add_references(struct heap_graph *graph, const struct event_object *object)
{
    guint first = graph->targets->len;
    guint count = MIN(object->reference_count, MAX_SNAPSHOT_REFERENCES - first);

    graph->is_partial |= count < object->reference_count;
    g_array_set_size(graph->targets, first + count);
    g_array_set_size(graph->fields, first + count);
    for (guint i = 0; i < count; i++) {
        numbers_in(graph->targets)[first + i] = number_at(object->references[i]);
        g_array_index(graph->fields, uint16_t, first + i) = object->fields ? object->fields[i] : 0;
    }
    if (graph->far_targets)
        g_array_append_vals(graph->far_targets, object->references, count);
    numbers_in(graph->ends)[graph->ends->len - 1] = first + count;
}

static void add_object(struct heap_graph *graph, const struct event_object *object)
{
    uint32_t count = graph->ends->len;

    graph->is_partial |= count == MAX_SNAPSHOT_OBJECTS;
    if (count == MAX_SNAPSHOT_OBJECTS)
        return;

    uint32_t class = object->bytes ? count_in_class(graph, object) : 0;

    if (graph->is_too_big)
        return;
    if (object->bytes) {
        if (!graph->addresses && object->address != snapshot_address(count))
            keep_addresses(graph);
        if (graph->addresses)
            g_array_append_val(graph->addresses, object->address);
        g_array_append_val(graph->object_classes, class);
        g_array_set_size(graph->ends, ++count);
    }
    if (count &&
        object->address == (graph->addresses ? g_array_index(graph->addresses, uint64_t, count - 1)
                                             : snapshot_address(count - 1)))
        add_references(graph, object);
}

static void add_root(struct heap_graph *graph, const struct event_root *root)
{
    graph->is_partial |= graph->roots->len == MAX_SNAPSHOT_ROOTS;
    if (graph->roots->len < MAX_SNAPSHOT_ROOTS)
        g_array_append_vals(
            graph->roots,
            &(struct graph_root){root->address, root->kind,
                                 g_string_chunk_insert_const(graph->names, root->name)},
            1);
}

static void add_note(struct heap_graph *graph, struct event_note note)
{
    if (note.text && graph->texts->len < MAX_TEXTS) {
        note.text = g_string_chunk_insert(graph->names, note.text);
        g_array_append_val(graph->texts, note);
    } else if (!note.text && graph->notes->len < MAX_SNAPSHOT_OBJECTS) {
        g_array_append_vals(graph->notes,
                            &(struct graph_note){number_at(note.address), note.count,
                                                 MIN(note.bytes, MAX_NOTE_BYTES), note.cause},
                            1);
    }
}

static void add_field(struct heap_graph *graph, const struct event_name *name)
{
    if (name->id - 1 >= UINT16_MAX)
        return;
    g_ptr_array_set_size(graph->field_names, (int)MAX(graph->field_names->len, name->id + 1));
    graph->field_names->pdata[name->id] = g_string_chunk_insert_const(graph->names, name->text);
}

static void mind_room(struct heap_graph *graph)
{
    GArray *large[] = {graph->object_classes, graph->ends,  graph->targets,
                       graph->fields,         graph->roots, graph->notes};

    if (!graph->room_bytes || (uint64_t)graph->ends->len * OBJECT_COST_BYTES +
                                      (uint64_t)graph->targets->len * REFERENCE_COST_BYTES +
                                      graph->roots->len * sizeof(struct graph_root) +
                                      graph->notes->len * sizeof(struct graph_note) <=
                                  graph->room_bytes)
        return;
    graph->is_too_big = true;
    for (size_t i = 0; i < G_N_ELEMENTS(large); i++)
        g_free(g_array_steal(large[i], NULL));
}

void heap_graph_add(struct heap_graph *graph, const struct event *event)
{
    if (event->kind == EVENT_SNAPSHOT_OBJECT)
        add_object(graph, &event->object);
    else if (event->kind == EVENT_SNAPSHOT_FIELD)
        add_field(graph, &event->name);
    else if (event->kind == EVENT_SNAPSHOT_ROOT && !graph->is_too_big)
        add_root(graph, &event->root);
    else if (event->kind == EVENT_SNAPSHOT_NOTE && !graph->is_too_big)
        add_note(graph, event->note);
    mind_room(graph);
}

/* From an address to its object, counted from 1. GLib's table would take four times the memory. */
struct address_index {
    const struct heap_graph *graph;
    uint32_t *slots;
    unsigned bits;
    uint64_t multiplier;
};

/* The slot that has the address, or else a free one. */
static uint32_t *slot_of(const struct address_index *index, uint64_t address)
{
    const uint64_t *addresses = (void *)index->graph->addresses->data;
    uint64_t mixed = address * index->multiplier;
    uint64_t at = (mixed ^ mixed >> 29) * index->multiplier >> (64 - index->bits);

    while (index->slots[at] && addresses[index->slots[at] - 1] != address)
        at = (at + 1) & ((UINT64_C(1) << index->bits) - 1);
    return &index->slots[at];
}

static struct address_index index_of(const struct heap_graph *graph)
{
    struct address_index index = {graph};
    uint32_t count = graph->ends->len;

    if (!graph->addresses)
        return index;
    index.bits = g_bit_storage(count + count / 2);
    index.slots = g_new0(uint32_t, UINT64_C(1) << index.bits);
    index.multiplier =
        (uint64_t)g_random_int() << 32 | g_random_int() | 1; /* no log can aim at it */
    for (uint32_t i = 0; i < count; i++)
        *slot_of(&index, g_array_index(graph->addresses, uint64_t, i)) = i + 1;
    return index;
}

static uint32_t find(const struct address_index *index, uint64_t address)
{
    uint32_t object = index->slots ? *slot_of(index, address) - 1 : number_at(address);

    return object < index->graph->ends->len ? object : NO_OBJECT;
}

static void resolve_references(struct heap_graph *graph, const struct address_index *index)
{
    uint32_t *ends = numbers_in(graph->ends), *targets = numbers_in(graph->targets), kept = 0;
    uint16_t *fields = (void *)graph->fields->data;

    for (uint32_t object = 0, at = 0; object < graph->ends->len; object++) {
        for (; at < ends[object]; at++) {
            targets[kept] =
                find(index, graph->far_targets ? g_array_index(graph->far_targets, uint64_t, at)
                                               : snapshot_address(targets[at]));
            fields[kept] = fields[at];
            kept += targets[kept] != NO_OBJECT;
        }
        ends[object] = kept;
    }
    g_array_set_size(graph->targets, kept);
}

void heap_graph_resolve(struct heap_graph *graph)
{
    struct address_index index = index_of(graph);
    guint roots = 0, notes = 0;

    resolve_references(graph, &index);
    FOR_EACH_ROW (struct graph_root, root, graph->roots) {
        root->object = find(&index, root->object);
        if (root->object != NO_OBJECT)
            g_array_index(graph->roots, struct graph_root, roots++) = *root;
    }
    FOR_EACH_ROW (struct graph_note, note, graph->notes) {
        note->object = find(&index, snapshot_address(note->object));
        if (note->object != NO_OBJECT)
            g_array_index(graph->notes, struct graph_note, notes++) = *note;
    }
    FOR_EACH_ROW (struct event_note, text, graph->texts)
        text->address = find(&index, text->address);
    g_array_set_size(graph->roots, roots);
    g_array_set_size(graph->notes, notes);
    g_free(index.slots);
    g_clear_pointer(&graph->addresses, g_array_unref);
    g_clear_pointer(&graph->far_targets, g_array_unref);
}

struct heap_graph *heap_graph_copy(const struct heap_graph *graph)
{
    struct heap_graph *copy = heap_graph_new(0);

    g_array_append_vals(copy->classes, graph->classes->data, graph->classes->len);
    g_array_append_vals(copy->object_classes, graph->object_classes->data, graph->ends->len);
    g_array_append_vals(copy->ends, graph->ends->data, graph->ends->len);
    g_array_append_vals(copy->targets, graph->targets->data, graph->targets->len);
    FOR_EACH_ROW (const struct graph_root, root, graph->roots)
        add_root(copy, &(struct event_root){root->object, root->kind, root->name});
    return copy;
}
