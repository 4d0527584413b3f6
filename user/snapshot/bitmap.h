/* A bit for each slot of a heap's copy. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The caller frees the result. */
static inline uint64_t *bitmap_new(uint64_t count)
{
    return g_new0(uint64_t, count / 64 + 1);
}

static inline bool bitmap_has(const uint64_t *bitmap, uint64_t bit)
{
    return bitmap[bit / 64] >> bit % 64 & 1;
}

static inline void bitmap_add(uint64_t *bitmap, uint64_t bit)
{
    bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
}

/* The first that is set from `bit` on, or `end`. */
static inline uint64_t bitmap_next(const uint64_t *bitmap, uint64_t bit, uint64_t end)
{
    for (; bit < end; bit = (bit | 63) + 1) {
        uint64_t word = bitmap[bit / 64] >> bit % 64;

        if (word)
            return MIN(bit + (unsigned)__builtin_ctzll(word), end);
    }
    return end;
}

/* The last that is set from `first` up to `bit`, or UINT64_MAX. */
static inline uint64_t bitmap_last(const uint64_t *bitmap, uint64_t first, uint64_t bit)
{
    for (uint64_t end = bit + 1; end > first; end = (end - 1) / 64 * 64) {
        uint64_t word = bitmap[(end - 1) / 64] << (63 - (end - 1) % 64);
        uint64_t found = word ? end - 1 - (unsigned)__builtin_clzll(word) : 0;

        if (word)
            return found >= first ? found : UINT64_MAX;
    }
    return UINT64_MAX;
}
