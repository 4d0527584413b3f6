/* Which objects of a heap's copy are alive, and from which roots. */
#pragma once

#include "heap_objects.h"

struct marked_root {
    uint64_t slot;
    enum root_kind kind;
    unsigned traits; /* enum root_trait */
    const char *name;
};

struct heap_marks {
    uint64_t *bits;
    uint64_t count, bytes;
    GArray *roots;     /* struct marked_root, by kind and then by name */
    GHashTable *pairs; /* the slot of a key -> a GSList with those of its values */
    GStringChunk *names;
};

/* `stacks` has struct stack_copy. The caller owns the result. */
struct heap_marks *heap_marks_find(struct heap_objects *heap, GArray *stacks);
void heap_marks_free(struct heap_marks *marks);

/* The slot of the live object at that address, or NO_SLOT. */
static inline uint64_t heap_marks_slot_at(const struct heap_marks *marks, struct heap_copy *copy,
                                          uint64_t address)
{
    uint64_t slot = address && address % 8 == 0 ? heap_copy_slot_at(copy, address) : NO_SLOT;

    return slot != NO_SLOT && bitmap_has(marks->bits, slot) ? slot : NO_SLOT;
}

/* The values that live as long as that object does. */
static inline const GSList *heap_marks_values_of(const struct heap_marks *marks,
                                                 const struct object_type *type, uint64_t slot)
{
    return type->has_keys ? g_hash_table_lookup(marks->pairs, GSIZE_TO_POINTER(slot)) : NULL;
}
