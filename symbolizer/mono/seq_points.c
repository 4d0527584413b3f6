#include "seq_points.h"

#define METHOD_EXIT 0xffffff
#define HAS_DEBUG_DATA 1
#define HAS_OWN_BYTES 2
#define CLAUSE_FILTER 1
#define CLAUSE_FINALLY 2

static uint32_t take_zigzag(struct cursor *bytes)
{
    uint32_t value = (uint32_t)cursor_uleb(bytes);

    return value >> 1 ^ -(value & 1);
}

struct il_span mono_span_in_rows(struct cursor bytes, bool has_debug_data, uint64_t native)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct il_row));
    struct il_row row = {0};

    while (cursor_left(&bytes) && bytes.size <= MAX_MAP_BYTES) {
        row.il += take_zigzag(&bytes);
        row.native += take_zigzag(&bytes);
        if (has_debug_data) { /* its flags, and the points that may follow it */
            cursor_uleb(&bytes);
            for (uint64_t left = cursor_uleb(&bytes); left && !bytes.failed; left--)
                cursor_uleb(&bytes);
        }
        /* Dead code is at -1. */
        if (!bytes.failed && row.il < METHOD_EXIT && row.native <= INT32_MAX)
            g_array_append_val(rows, row);
    }
    return il_span_at(rows, native, NULL);
}

struct il_span mono_span_in_jit_code(const struct memory *memory, uint64_t info, uint64_t native)
{
    uint8_t start[4 + sizeof(uint64_t)];
    struct cursor header = memory_prefix(memory, info, start, info ? sizeof(start) : 0);
    uint64_t flags = cursor_uleb(&header), size = flags >> 2;
    uint64_t address = flags & HAS_OWN_BYTES ? info + header.at : cursor_uint(&header, 8);

    if (header.failed || size > MAX_MAP_BYTES)
        return (struct il_span){0};

    g_autofree uint8_t *bytes = g_malloc(size);

    return mono_span_in_rows(memory_prefix(memory, address, bytes, size), flags & HAS_DEBUG_DATA,
                             native);
}

static void skip_numbers(struct cursor *frame, uint64_t count)
{
    for (; count && !frame->failed; count--)
        cursor_packed(frame);
}

static void skip_clause(struct cursor *frame)
{
    uint32_t kind = cursor_packed(frame);

    skip_numbers(frame, kind != 0); /* a catch has no variable */

    uint32_t value = cursor_packed(frame);

    if (kind != CLAUSE_FILTER && kind != CLAUSE_FINALLY)
        cursor_take(frame, value); /* a class */
    skip_numbers(frame, 3);
}

/* Where shared generic code finds its context, and its method. */
static void skip_sharing(struct cursor *frame)
{
    uint32_t places = cursor_packed(frame);

    for (uint32_t i = 0; i < places && !frame->failed; i++)
        skip_numbers(frame, 2 + !cursor_packed(frame) + (i > 0));
    skip_numbers(frame, places ? 0 : 3);
    cursor_take(frame, cursor_packed(frame));
    skip_numbers(frame, 1);
}

struct il_span mono_span_in_aot_code(struct cursor frame, uint64_t native)
{
    uint32_t flags = cursor_packed(&frame);

    skip_numbers(&frame, 1); /* its unwind data */

    uint32_t holes = flags & FRAME_HAS_HOLES ? cursor_packed(&frame) : 0;

    skip_numbers(&frame, !!(flags & FRAME_HAS_SIZE));
    for (uint32_t left = flags & FRAME_HAS_CLAUSES ? cursor_packed(&frame) : 0;
         left && !frame.failed; left--)
        skip_clause(&frame);
    skip_numbers(&frame, UINT64_C(3) * holes + (flags & FRAME_HAS_SIZE ? 2 : 0));
    if (flags & FRAME_IS_SHARED)
        skip_sharing(&frame);
    frame.failed |= !(flags & FRAME_HAS_MAP);

    bool has_debug_data = cursor_uleb(&frame);

    return mono_span_in_rows(cursor_part(&frame, cursor_uleb(&frame)), has_debug_data, native);
}
