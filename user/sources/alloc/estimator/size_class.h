/* A size class is a type and a range of sizes. The sites of one array or string type often differ
 * in size, and then the walked objects tell their bytes apart better than their samples do. */
#pragma once

#include <stdint.h>

#define SIZE_BUCKET_BITS 6
#define ANY_SIZE ((1U << SIZE_BUCKET_BITS) - 1)

/* Small objects are 8 bytes apart, and each size has a bucket; above them each power of two has. */
static inline uint32_t size_bucket_of(uint64_t size_bytes)
{
    enum {
        SMALL_BITS = 8,
        SMALL_BUCKETS = (1 << SMALL_BITS) / 8
    };

    if (size_bytes < 1U << SMALL_BITS)
        return (uint32_t)size_bytes / 8;

    uint32_t size_bucket = SMALL_BUCKETS + 63 - (uint32_t)__builtin_clzll(size_bytes) - SMALL_BITS;

    return size_bucket < ANY_SIZE ? size_bucket : ANY_SIZE - 1;
}

static inline uint32_t size_class_of(uint32_t type, uint64_t size_bytes)
{
    return type << SIZE_BUCKET_BITS | size_bucket_of(size_bytes);
}

static inline uint32_t size_class_type(uint32_t size_class)
{
    return size_class >> SIZE_BUCKET_BITS;
}

/* The size class that stands for all sizes of this one's type. */
static inline uint32_t size_class_of_any_size(uint32_t size_class)
{
    return size_class | ANY_SIZE;
}
