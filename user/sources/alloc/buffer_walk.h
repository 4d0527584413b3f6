/* Counts the objects in a copy of a retired allocation buffer, where they lie end to end. */
#pragma once

#include <allocbpf/symbolizer.h>

/* As many as there can be objects: a copy has at most 16 KiB, and an object at least 16 bytes. */
#define MAX_SIZE_CLASSES_IN_BUFFER 1024

struct walked_size_class {
    uint64_t handle;
    struct type_info *type;
    uint32_t size_bucket;
    uint64_t bytes, count;
};

struct walked_object {
    uint16_t offset, size_bytes;
    uint16_t size_class; /* its index in the walk */
};

struct buffer_walk {
    struct walked_size_class size_classes[MAX_SIZE_CLASSES_IN_BUFFER];
    struct walked_object objects[MAX_SIZE_CLASSES_IN_BUFFER];
    size_t size_class_count, object_count;
    uint64_t bytes_left; /* 0 unless the walk met something that is no object */
};

/* Leaves out the first object: it set off the refill that made this buffer, and was seen then.
 *
 * With a `margin_bytes` of 0 the copy begins with that object. Otherwise, a multiple of 8, it
 * begins so far before where a buffer of the usual size would, and the objects are the last
 * unbroken run in it. A filler or unused room lies between two buffers, and the first object may
 * begin before the copy does. With `carries_on`, the buffer is known to be no shorter than usual.
 */
void buffer_walk(struct buffer_walk *walk, struct symbolizer *symbolizer, struct cursor buffer,
                 uint32_t margin_bytes, bool carries_on);
