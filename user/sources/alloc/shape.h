/* A shape is a type and a range of sizes. The sites of one array or string type often differ in
 * size, and then the walked objects tell their bytes apart better than their triggers do. */
#pragma once

#include <stdint.h>

#define SIZE_CLASS_BITS 6
#define ANY_SIZE ((1U << SIZE_CLASS_BITS) - 1)

/* Small objects are 8 bytes apart, and each size has a class; above them each power of two has. */
static inline uint32_t size_class_of(uint64_t size_bytes)
{
    enum {
        SMALL_BITS = 8,
        SMALL_CLASSES = (1 << SMALL_BITS) / 8
    };

    if (size_bytes < 1U << SMALL_BITS)
        return (uint32_t)size_bytes / 8;

    uint32_t size_class = SMALL_CLASSES + 63 - (uint32_t)__builtin_clzll(size_bytes) - SMALL_BITS;

    return size_class < ANY_SIZE ? size_class : ANY_SIZE - 1;
}

static inline uint32_t shape_of(uint32_t type, uint64_t size_bytes)
{
    return type << SIZE_CLASS_BITS | size_class_of(size_bytes);
}

static inline uint32_t shape_type(uint32_t shape)
{
    return shape >> SIZE_CLASS_BITS;
}

/* The shape that stands for all sizes of this one's type. */
static inline uint32_t shape_of_any_size(uint32_t shape)
{
    return shape | ANY_SIZE;
}
