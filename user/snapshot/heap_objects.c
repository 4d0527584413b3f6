#include "heap_objects.h"

#define STEPS_BETWEEN_CHECKS 65536
#define STEPS_OF_A_TYPE 1000
#define MAX_TYPES 1000000
#define MAX_FALSE_HANDLES 100000
#define MAX_OFFSETS (16U << 20) /* of all types */
#define LEAST_OBJECT_BYTES 16
#define LEAST_HANDLE 65536

static void free_type(void *pointer)
{
    struct object_type *type = pointer;

    g_clear_pointer(&type->shape.offsets, g_array_unref);
    g_free(type->fields);
    g_free(type->role);
    g_free(type);
}

bool heap_objects_step(struct heap_objects *heap, uint64_t steps)
{
    heap->steps += steps;
    if (heap->steps >= STEPS_BETWEEN_CHECKS && !heap->has_given_up) {
        heap->steps = 0;
        heap->has_given_up = !heap->progress.goes_on(heap->progress.context);
    }
    return !heap->has_given_up;
}

/* A link in a list of free slots points into the heap, where no type is. */
struct object_type *heap_objects_find_type(struct heap_objects *heap, uint64_t handle)
{
    static struct object_type none;
    struct object_type *type = g_hash_table_lookup(heap->types, GSIZE_TO_POINTER(handle));

    if (!type) {
        if (handle < LEAST_HANDLE || heap_copy_segment_at(heap->copy, handle) ||
            heap->false_handles >= MAX_FALSE_HANDLES || g_hash_table_size(heap->types) >= MAX_TYPES)
            return &none;

        const struct type_info *info = symbolizer_type(heap->symbolizer, handle);

        if (info && (info->base_bytes < LEAST_OBJECT_BYTES ||
                     (info->element_bytes && info->length_offset > info->base_bytes - 4)))
            info = NULL;
        type = g_memdup2(&(struct object_type){handle, info}, sizeof(*type));
        g_hash_table_insert(heap->types, GSIZE_TO_POINTER(handle), type);
        heap->false_handles += !info;
        heap_objects_step(heap, STEPS_OF_A_TYPE);
    }
    return heap->recent[handle / 8 % RECENT_TYPES] = type;
}

/* Returns its slots, or 0 if there is neither an object nor a filler that ends by `end_slot`. */
static uint64_t add_object(struct heap_objects *heap, uint64_t slot, uint64_t end_slot)
{
    const struct type_info *info = type_at(heap, slot)->info;
    uint64_t room = 8 * (end_slot - slot);
    uint64_t bytes = info && info->base_bytes <= room ? size_at(heap, slot, info) : 0;

    if (!bytes || bytes > room)
        return 0;
    if (!info->is_filler) {
        bitmap_add(heap->starts, slot);
        heap->count++;
        heap->bytes += bytes;
    }
    return bytes / 8;
}

/* Objects that overlap could make the work grow with the square of the heap. */
bool heap_objects_adopt(struct heap_objects *heap, uint64_t slot, uint64_t end_slot)
{
    return heap->bytes / 8 < 2 * heap->copy->slot_count && add_object(heap, slot, end_slot) &&
           bitmap_has(heap->starts, slot);
}

/* A thread may have been stopped inside an allocation, and then a word or two make no sense. */
static void walk_run(struct heap_objects *heap, uint64_t slot, uint64_t end_slot)
{
    while (slot < end_slot && heap_objects_step(heap, 1)) {
        uint64_t count = heap->copy->slots[slot] ? add_object(heap, slot, end_slot) : 1;

        heap->skipped_slots += !count;
        slot += MAX(count, 1);
    }
}

static void walk_blocks(struct heap_objects *heap, const struct heap_segment *segment)
{
    uint64_t block_slots = heap->reader->block_bytes / 8;

    for (uint64_t block = segment->place;
         block + block_slots <= segment_end_slot(segment) && heap_objects_step(heap, block_slots);
         block += block_slots) {
        uint64_t stride = (uint16_t)heap->copy->slots[block] / 8;

        for (uint64_t slot = block + heap->reader->first_slot_offset / 8;
             stride && slot + stride <= block + block_slots; slot += stride)
            add_object(heap, slot, slot + stride);
    }
}

static void walk(struct heap_objects *heap, const GArray *gaps)
{
    const struct code_range *gap = (void *)gaps->data;
    guint gaps_left = gaps->len;

    for (guint i = 0; i < heap->copy->segments->len; i++) {
        const struct heap_segment *segment =
            &g_array_index(heap->copy->segments, struct heap_segment, i);
        uint64_t slot = segment->place, end_slot = segment_end_slot(segment);

        if (segment->has_blocks) {
            walk_blocks(heap, segment);
            continue;
        }
        for (; gaps_left && gap->start < segment->range.start + segment->range.size;
             gap++, gaps_left--) {
            if (gap->start < segment->range.start)
                continue;

            uint64_t gap_slot = segment->place + (gap->start - segment->range.start) / 8;

            walk_run(heap, slot, gap_slot);
            slot = MAX(slot, gap_slot + MIN(gap->size / 8, end_slot - gap_slot));
        }
        walk_run(heap, slot, end_slot);
    }
}

struct heap_objects *heap_objects_new(struct heap_reader *reader, struct symbolizer *symbolizer,
                                      struct heap_copy *copy, GArray *gaps,
                                      struct progress progress)
{
    struct heap_objects *heap = g_new(struct heap_objects, 1);

    *heap = (struct heap_objects){reader,
                                  symbolizer,
                                  copy,
                                  progress,
                                  .starts = bitmap_new(copy->slot_count),
                                  .types = g_hash_table_new_full(NULL, NULL, NULL, free_type),
                                  .field_names = g_ptr_array_new_with_free_func(g_free),
                                  .field_numbers = g_hash_table_new(g_str_hash, g_str_equal)};
    g_ptr_array_add(heap->field_names, NULL);
    code_ranges_sort(gaps);
    walk(heap, gaps);
    return heap;
}

void heap_objects_free(struct heap_objects *heap)
{
    if (!heap)
        return;
    g_free(heap->starts);
    g_hash_table_unref(heap->types);
    g_hash_table_unref(heap->field_numbers);
    g_ptr_array_unref(heap->field_names);
    g_free(heap);
}

uint16_t heap_objects_field(struct heap_objects *heap, const char *name)
{
    guint number = name ? GPOINTER_TO_UINT(g_hash_table_lookup(heap->field_numbers, name)) : 0;

    if (!number && name && *name && heap->field_names->len <= UINT16_MAX) {
        number = heap->field_names->len;
        g_ptr_array_add(heap->field_names, g_strdup(name));
        g_hash_table_insert(heap->field_numbers, heap->field_names->pdata[number],
                            GUINT_TO_POINTER(number));
    }
    return (uint16_t)number;
}

void heap_objects_describe(struct heap_objects *heap, struct object_type *type)
{
    struct heap_shape *shape = &type->shape;
    struct heap_reader *reader = heap->reader;
    guint kept = 0;

    if (shape->offsets)
        return;
    shape->offsets = g_array_new(false, false, sizeof(uint32_t));
    if (heap->offset_count < MAX_OFFSETS)
        reader->ops->describe(reader, type->handle, shape);
    heap->offset_count += shape->offsets->len;
    type->fields = g_new(uint16_t, shape->offsets->len + 1);

    uint64_t limit = !shape->elements_offset                            ? type->info->base_bytes
                     : shape->elements_offset <= type->info->base_bytes ? type->info->element_bytes
                                                                        : 0;

    shape->has_pairs &= shape->elements_offset && limit == 2 * sizeof(uint64_t);
    for (guint i = 0; i < shape->offsets->len && kept < limit / 8; i++) {
        uint32_t offset = g_array_index(shape->offsets, uint32_t, i);

        if ((uint64_t)offset + 8 > limit || shape->has_pairs)
            continue;

        g_autofree char *name = heap_objects_step(heap, STEPS_OF_A_TYPE)
                                    ? reader->ops->field_at(reader, type->handle, offset)
                                    : NULL;

        type->fields[kept] = heap_objects_field(heap, name);
        g_array_index(shape->offsets, uint32_t, kept++) = offset;
    }
    g_array_set_size(shape->offsets, kept);
}
