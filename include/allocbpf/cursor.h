/* Bounded reading of untrusted bytes. A read past the end gives 0 and sets `failed`, which stays
 * set, so a parser can read a whole record and check once. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *bytes;
    size_t size, at;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes, .size = bytes ? size : 0};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->at;
}

/* A copy of `cursor` that stands at `offset` from the start of its bytes. */
static inline struct cursor cursor_at(struct cursor cursor, uint64_t offset)
{
    cursor.failed |= offset > cursor.size;
    cursor.at = cursor.failed ? cursor.size : offset;
    return cursor;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->bytes || size > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->bytes + cursor->at - size;
}

/* A cursor over the next `size` bytes alone. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_over(cursor_take(cursor, size), size);

    part.failed = cursor->failed;
    return part;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;

    if (bytes)
        memcpy(&value, bytes, size < sizeof(value) ? size : sizeof(value));
    return le64toh(value);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    size_t left = cursor_left(cursor), at = cursor->at;
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && left; shift += 7, left--) {
        uint64_t byte = cursor->bytes[at++];

        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && byte & 0x40 && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        cursor->at = at;
        return value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* ECMA-335's compressed integer, big-endian in 1, 2 or 4 bytes. Mono's AOT compiler adds a form
 * for all 32 bits: 0xff and 4 more. */
static inline uint32_t cursor_packed(struct cursor *cursor)
{
    uint32_t first = (uint32_t)cursor_uint(cursor, 1), value = first & 0x3f;
    int more = first < 0xc0 ? 1 : first < 0xff ? 3 : 4;

    if (first < 0x80)
        return first;
    if (more > 1)
        value &= 0x1f;
    while (more--)
        value = value << 8 | (uint32_t)cursor_uint(cursor, 1);
    return value;
}

/* The number at `offset` from the start of the cursor's bytes, or 0. */
static inline uint64_t cursor_uint_at(struct cursor cursor, uint64_t offset, size_t size)
{
    cursor = cursor_at(cursor, offset);
    return cursor_uint(&cursor, size);
}

/* The text up to the next NUL, or "" if there is none. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    size_t length =
        left && cursor->bytes ? strnlen((const char *)cursor->bytes + cursor->at, left) : 0;
    const uint8_t *text = cursor_take(cursor, length + 1);

    return text ? (const char *)text : "";
}
