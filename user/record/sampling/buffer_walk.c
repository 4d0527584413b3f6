#include "buffer_walk.h"

#include "shape.h"

/* A buffer holds few shapes, so a search beats a hash table. */
static struct walked_shape *find(struct buffer_walk *walk, uint64_t handle, uint32_t size_class)
{
    for (size_t i = walk->shape_count; i-- > 0;) {
        struct walked_shape *shape = &walk->shapes[i];

        if (shape->handle == handle && (size_class == ANY_SIZE || shape->size_class == size_class))
            return shape;
    }
    return NULL;
}

static uint64_t size_of(const struct type_info *type, struct cursor buffer, size_t at)
{
    uint64_t size = type->base_bytes;

    if (type->element_bytes)
        size += type->element_bytes * cursor_uint_at(buffer, at + type->length_offset, 4);
    return (size + 7) & ~UINT64_C(7);
}

void buffer_walk(struct buffer_walk *walk, struct symbolizer *symbolizer, struct cursor buffer)
{
    size_t at = 0;

    walk->shape_count = 0;
    while (at < buffer.size && walk->shape_count < MAX_SHAPES_IN_BUFFER) {
        uint64_t handle = cursor_uint_at(buffer, at, 8);
        struct walked_shape *shape = find(walk, handle, ANY_SIZE);
        struct type_info *type = shape ? shape->type : symbolizer_type(symbolizer, handle);
        uint64_t size = type ? size_of(type, buffer, at) : 0;

        if (!size || size > buffer.size - at)
            break;
        if (shape && shape->size_class != size_class_of(size))
            shape = find(walk, handle, size_class_of(size));
        if (!shape) {
            shape = &walk->shapes[walk->shape_count++];
            *shape = (struct walked_shape){handle, type, size_class_of(size)};
        }
        if (at) {
            shape->bytes += size;
            shape->count++;
        }
        at += size;
    }
    walk->bytes_left = buffer.size - at;
}
