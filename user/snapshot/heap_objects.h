/* The objects in a heap's copy, and what their types say of them. Nothing in it is trusted. */
#pragma once

#include "bitmap.h"
#include "heap_copy.h"

#include <allocbpf/symbolizer.h>

#define TYPE_TAGS UINT64_C(7) /* a GC's bits in an object's first word */
#define RECENT_TYPES 1024

struct object_type {
    uint64_t handle;
    const struct type_info *info; /* NULL if the handle is of no type */

    /* From when one of its objects is found to be alive. */
    struct heap_shape shape;
    uint16_t *fields; /* for each of the shape's offsets */
    bool has_keys;    /* some of its objects are the keys of pairs */

    /* For heap_notes.c. The role is freed with the type. */
    void *role;
    bool has_roots;

    uint32_t id; /* the events' to use */
};

struct heap_objects {
    struct heap_reader *reader;
    struct symbolizer *symbolizer;
    struct heap_copy *copy;
    struct progress progress;
    uint64_t steps;
    bool has_given_up;

    uint64_t *starts;
    uint64_t count, bytes;
    uint64_t skipped_slots; /* that are neither an object's nor empty */

    GHashTable *types; /* by handle */
    struct object_type *recent[RECENT_TYPES];
    uint64_t false_handles, offset_count;
    GPtrArray *field_names; /* by number, from 1 */
    GHashTable *field_numbers;
};

/* Walks the copy, but for `gaps`. The arguments must outlive the result, which the caller owns. */
struct heap_objects *heap_objects_new(struct heap_reader *reader, struct symbolizer *symbolizer,
                                      struct heap_copy *copy, GArray *gaps,
                                      struct progress progress);
void heap_objects_free(struct heap_objects *heap);

/* Counts some work. Returns false once it is not to go on. */
bool heap_objects_step(struct heap_objects *heap, uint64_t steps);

/* Takes what is at the slot for an object, if it can be one, though the walk did not find it. */
bool heap_objects_adopt(struct heap_objects *heap, uint64_t slot, uint64_t end_slot);

struct object_type *heap_objects_find_type(struct heap_objects *heap, uint64_t handle);

/* Fills in the type's shape and fields, unless it has them. */
void heap_objects_describe(struct heap_objects *heap, struct object_type *type);

/* 0 once there are too many. */
uint16_t heap_objects_field(struct heap_objects *heap, const char *name);

static inline struct object_type *type_at(struct heap_objects *heap, uint64_t slot)
{
    uint64_t handle = heap->copy->slots[slot] & ~TYPE_TAGS;
    struct object_type *type = heap->recent[handle / 8 % RECENT_TYPES];

    return type && type->handle == handle ? type : heap_objects_find_type(heap, handle);
}

/* The rest are for an object whose fixed part is in the copy. */

static inline const uint8_t *bytes_at(const struct heap_objects *heap, uint64_t slot)
{
    return (const uint8_t *)&heap->copy->slots[slot];
}

static inline uint32_t length_at(const struct heap_objects *heap, uint64_t slot,
                                 const struct type_info *info)
{
    uint32_t length = 0;

    if (info->element_bytes)
        memcpy(&length, bytes_at(heap, slot) + info->length_offset, sizeof(length));
    return length;
}

static inline uint64_t size_at(const struct heap_objects *heap, uint64_t slot,
                               const struct type_info *info)
{
    return (info->base_bytes + (uint64_t)length_at(heap, slot, info) * info->element_bytes + 7) &
           ~UINT64_C(7);
}

/* Where an object of a described type has references: each of them has a number from 0. */
static inline uint64_t count_references(const struct heap_objects *heap, uint64_t slot,
                                        const struct object_type *type)
{
    return type->shape.offsets->len *
           (type->shape.elements_offset ? (uint64_t)length_at(heap, slot, type->info) : 1);
}

static inline uint64_t reference_at(const struct heap_objects *heap, uint64_t slot,
                                    const struct object_type *type, uint64_t number)
{
    const struct heap_shape *shape = &type->shape;
    uint64_t element = shape->elements_offset ? number / shape->offsets->len : 0, address;

    memcpy(&address,
           bytes_at(heap, slot) + shape->elements_offset + element * type->info->element_bytes +
               g_array_index(shape->offsets, uint32_t, number - element * shape->offsets->len),
           sizeof(address));
    return address;
}
