#include "buffer_walk.h"

/* A buffer holds few types, so a search beats the symbolizer's hash table. */
static struct walked_type *entry_for(struct buffer_walk *walk, struct symbolizer *symbolizer,
                                     uint64_t handle)
{
    for (size_t i = walk->type_count; i-- > 0;) {
        if (walk->types[i].handle == handle)
            return &walk->types[i];
    }

    struct type_info *type = symbolizer_type(symbolizer, handle);

    if (!type || walk->type_count == MAX_TYPES_IN_BUFFER)
        return NULL;
    walk->types[walk->type_count] = (struct walked_type){handle, type};
    return &walk->types[walk->type_count++];
}

void buffer_walk(struct buffer_walk *walk, struct symbolizer *symbolizer, struct cursor buffer)
{
    size_t at = 0;

    walk->type_count = 0;
    while (at < buffer.size) {
        struct walked_type *entry = entry_for(walk, symbolizer, cursor_uint_at(buffer, at, 8));

        if (!entry)
            break;

        const struct type_info *type = entry->type;
        uint64_t size = type->base_bytes;

        if (type->element_bytes)
            size += type->element_bytes * cursor_uint_at(buffer, at + type->length_offset, 4);
        size = (size + 7) & ~UINT64_C(7);
        if (!size || size > buffer.size - at)
            break;
        if (at) {
            entry->bytes += size;
            entry->count++;
        }
        at += size;
    }
    walk->bytes_left = buffer.size - at;
}
