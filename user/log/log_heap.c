#include "log_heap.h"

#include "heap_graph.h"
#include "log_fields.h"
#include "mlpd.h"
#include "word_keys.h"

#define FIRST_VERSION_WITH_GENERATIONS 16
#define FIRST_VERSION_WITH_REGIONS 15
#define REFERENCES_AT_A_TIME 1024

struct region {
    uint64_t size, key;
    uint8_t source;
    char name[];
};

struct early_root {
    uint64_t slot, address;
};

struct log_heap {
    GTree *regions;      /* by their start */
    GArray *early_roots; /* of this pause */
};

struct log_heap *log_heap_new(void)
{
    struct log_heap heap = {g_tree_new_full(compare_words, NULL, NULL, g_free),
                            g_array_new(false, false, sizeof(struct early_root))};

    return g_memdup2(&heap, sizeof(heap));
}

void log_heap_free(struct log_heap *heap)
{
    g_array_unref(heap->early_roots);
    g_tree_unref(heap->regions);
    g_free(heap);
}

void log_heap_add_region(struct log_heap *heap, const struct root_region *region)
{
    size_t name_bytes = strlen(region->name) + 1;
    struct region *own = g_malloc(sizeof(*own) + name_bytes);

    own->size = MAX(region->size, 1);
    own->key = region->key;
    own->source = region->source;
    memcpy(own->name, region->name, name_bytes);
    g_tree_insert(heap->regions, GSIZE_TO_POINTER(region->start), own);
}

void log_heap_forget_roots(struct log_heap *heap)
{
    g_array_set_size(heap->early_roots, 0);
}

static const struct region *region_at(const struct log_heap *heap, uint64_t slot)
{
    GTreeNode *next = g_tree_upper_bound(heap->regions, GSIZE_TO_POINTER(slot));
    GTreeNode *node = next ? g_tree_node_previous(next) : g_tree_node_last(heap->regions);
    const struct region *region = node ? g_tree_node_value(node) : NULL;

    return region && slot - GPOINTER_TO_SIZE(g_tree_node_key(node)) < region->size ? region : NULL;
}

static enum root_kind kind_of(uint8_t source)
{
    if (source == MLPD_ROOT_STATIC)
        return ROOT_STATIC;
    return source == MLPD_ROOT_STACK || source == MLPD_ROOT_FINALIZER_QUEUE ||
                   source == MLPD_ROOT_HANDLE_STACK || source == MLPD_ROOT_EPHEMERON
               ? ROOT_PASSING
               : ROOT_RUNTIME;
}

/* In Mono's own logs, a region of static fields has its class's vtable for a key. */
static void emit_root(const struct log_decoder *decoder, const struct log_buffer *buffer,
                      struct early_root root)
{
    const struct region *region = region_at(decoder->heap, root.slot);
    bool is_of_class = region && region->source == MLPD_ROOT_STATIC && region->key;
    const char *class = is_of_class ? log_names_vtable_text(decoder->names, region->key) : NULL;
    g_autofree char *name = class ? g_strconcat("a static field of ", class, NULL) : NULL;
    struct event event = event_in(buffer, EVENT_SNAPSHOT_ROOT, buffer->thread);

    event.root = (struct event_root){root.address, ROOT_PASSING, NAME_UNKNOWN};
    if (region)
        event.root =
            (struct event_root){root.address, kind_of(region->source), name ? name : region->name};
    emit(decoder, buffer, &event);
}

static struct early_root take_root(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    unsigned version = decoder->header->version;
    struct early_root root = {version < FIRST_VERSION_WITH_REGIONS ? UINT64_MAX
                                                                   : take_pointer(buffer)};

    root.address = take_object(buffer);
    if (version < FIRST_VERSION_WITH_REGIONS)
        skip_fields(buffer, version == 13 ? "bu" : "uu");
    return root;
}

static void read_roots(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    GArray *early = decoder->heap->early_roots;
    uint64_t left = cursor_uleb(&buffer->records);

    skip_fields(buffer, decoder->header->version < FIRST_VERSION_WITH_REGIONS ? "u" : "");
    for (; left && !buffer->records.failed; left--) {
        struct early_root root = take_root(decoder, buffer);

        if (!decoder->mono)
            emit_root(decoder, buffer, root);
        else if (early->len < MAX_SNAPSHOT_ROOTS)
            g_array_append_val(early, root);
    }
}

static void read_object(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_SNAPSHOT_OBJECT, buffer->thread);
    struct event_object *object = &event.object;
    uint64_t references[REFERENCES_AT_A_TIME];

    object->address = take_object(buffer);
    object->type = take_type(decoder, buffer);
    object->bytes = cursor_uleb(&buffer->records);
    object->references = references;
    skip_fields(buffer, decoder->header->version < FIRST_VERSION_WITH_GENERATIONS ? "" : "b");
    if (objects_of(decoder, buffer))
        mono_objects_see(objects_of(decoder, buffer), object->address);

    uint64_t left = cursor_uleb(&buffer->records);

    do {
        object->reference_count = (uint32_t)MIN(left, REFERENCES_AT_A_TIME);
        for (uint32_t i = 0; i < object->reference_count; i++) {
            cursor_uleb(&buffer->records); /* the field's offset */
            references[i] = take_object(buffer);
        }
        emit(decoder, buffer, &event);
        left -= object->reference_count;
        object->bytes = 0;
    } while (left && !buffer->records.failed);
}

static void read_snapshot_end(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    const GArray *early = decoder->heap->early_roots;
    struct event event = event_in(buffer, EVENT_SNAPSHOT_END, buffer->thread);

    for (guint i = 0; i < early->len; i++)
        emit_root(decoder, buffer, g_array_index(early, struct early_root, i));
    log_heap_forget_roots(decoder->heap);
    event.is_partial = buffer->is_partial;
    buffer->is_partial = false;
    emit(decoder, buffer, &event);
    if (objects_of(decoder, buffer))
        mono_objects_end_snapshot(objects_of(decoder, buffer));
}

static void read_heap_size(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    struct event event = event_in(buffer, EVENT_HEAP_SIZE, buffer->thread);

    event.heap_bytes = cursor_uleb(&buffer->records);
    emit(decoder, buffer, &event);
}

static void read_moves(const struct log_decoder *decoder, struct log_buffer *buffer)
{
    for (uint64_t left = cursor_uleb(&buffer->records) / 2; left && !buffer->records.failed;
         left--) {
        uint64_t from = take_object(buffer), to = take_object(buffer);

        log_monitors_move(decoder->monitors, from, to);
        if (objects_of(decoder, buffer))
            mono_objects_move(objects_of(decoder, buffer), from, to);
    }
}

bool log_heap_read(struct log_decoder *decoder, struct log_buffer *buffer, uint8_t record)
{
    struct event begin = event_in(buffer, EVENT_SNAPSHOT_BEGIN, buffer->thread);

    if (record == MLPD_HEAP_OBJECT)
        read_object(decoder, buffer);
    else if (record == MLPD_HEAP_SIZE)
        read_heap_size(decoder, buffer);
    else if (record == MLPD_MOVES)
        read_moves(decoder, buffer);
    else if (record == MLPD_HEAP_SNAPSHOT_BEGIN)
        emit(decoder, buffer, &begin);
    else if (record == MLPD_HEAP_SNAPSHOT_END)
        read_snapshot_end(decoder, buffer);
    else if (record == MLPD_ROOTS)
        read_roots(decoder, buffer);
    else if (record == MLPD_ROOT_REGION_END)
        g_tree_remove(decoder->heap->regions, GSIZE_TO_POINTER(take_pointer(buffer)));
    else
        return false;
    return true;
}
