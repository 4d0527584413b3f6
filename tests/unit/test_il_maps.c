/* Random maps from native code to IL, written as each runtime writes them and read back. */
#include "coreclr/debug_info.h"
#include "mono/seq_points.h"
#include "support.h"

#define ROWS 20
#define NATIVE_BITS 9
#define IL_BITS 12

struct bit_writer {
    uint8_t bytes[1024];
    size_t count;
};

static void put_bits(struct bit_writer *out, uint64_t value, unsigned count)
{
    for (; count--; out->count++, value >>= 1)
        out->bytes[out->count / 8] |= (value & 1) << out->count % 8;
}

static void put_nibbles(struct bit_writer *out, uint32_t value, bool is_last)
{
    if (value > 7)
        put_nibbles(out, value >> 3, false);
    put_bits(out, (value & 7) | !is_last << 3, 4);
}

static void put_signed(struct bit_writer *out, int32_t value)
{
    put_nibbles(out, (uint32_t)abs(value) << 1 | (value < 0), true);
}

static void put_zigzag(struct bit_writer *out, int32_t number)
{
    uint32_t value = (uint32_t)number << 1 ^ -(uint32_t)(number < 0);

    for (; value > 0x7f; value >>= 7)
        put_bits(out, value | 0x80, 8);
    put_bits(out, value, 8);
}

static struct cursor written(const struct bit_writer *out)
{
    return cursor_over(out->bytes, (out->count + 7) / 8);
}

/* The native offsets rise, and the IL's are the multiples of 100 in any order. */
static void make_rows(GRand *random, struct il_row rows[static ROWS + 1])
{
    for (uint32_t i = 0, turn = g_rand_int(random) % ROWS; i <= ROWS; i++)
        rows[i] = (struct il_row){i ? rows[i - 1].native + 1 + g_rand_int(random) % 500 : 0,
                                  (7 * i + turn) % ROWS * 100};
}

static struct il_span span_in_coreclr(const struct il_row *rows, bool is_packed, uint32_t native)
{
    g_autoptr(GArray) read = g_array_new(false, false, sizeof(struct il_row));
    struct bit_writer out = {0};

    put_nibbles(&out, ROWS, true);
    if (is_packed) {
        put_nibbles(&out, NATIVE_BITS - 1, true);
        put_nibbles(&out, IL_BITS - 1, true);
        out.count += -out.count % 8;
    }
    for (size_t i = 0; i < ROWS; i++) {
        uint32_t step = i ? rows[i].native - rows[i - 1].native : 0, il = rows[i].il + 3;

        put_bits(&out, 2 | step << 2 | il << (2 + NATIVE_BITS),
                 is_packed ? 2 + NATIVE_BITS + IL_BITS : 0);
        for (size_t field = 0; !is_packed && field < 3; field++)
            put_nibbles(&out, (uint32_t[]){step, il, 2}[field], true);
    }
    coreclr_decode_map(written(&out), is_packed, read);
    return il_span_at(read, native, NULL);
}

static struct il_span span_in_mono(const struct il_row *rows, bool has_debug_data, uint32_t native)
{
    struct bit_writer out = {0};
    struct il_row last = {0};

    for (size_t i = ROWS; i--; last = rows[i]) {
        put_zigzag(&out, (int32_t)(rows[i].il - last.il));
        put_zigzag(&out, (int32_t)(rows[i].native - last.native));
        put_bits(&out, 0x050100, has_debug_data ? 24 : 0);
    }
    return mono_span_in_rows(written(&out), has_debug_data, native);
}

Test(il_maps, an_address_has_its_rows_span_up_to_the_next_greater_offset)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(22);
    struct il_row rows[ROWS + 1];

    for (int round = 0; round < 1000; round++) {
        make_rows(random, rows);

        const struct il_row *row = &rows[g_rand_int(random) % ROWS];
        uint32_t native = round & 4 ? row->native : row[1].native - 1;
        struct il_span span = (round & 2 ? span_in_mono : span_in_coreclr)(rows, round & 1, native);

        cr_assert_eq(span.start, row->il);
        cr_assert_eq(span.end, row->il == (ROWS - 1) * 100 ? NO_IL : row->il + 100);
        cr_assert_eq(span.statement_end, span.end);
    }
}

/* The JIT links a node to its newest child, and that one to the one before. */
Test(il_maps, an_inline_tree_has_its_parents_and_a_damaged_one_has_no_circle)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(23);

    for (int round = 0; round < 400; round++) {
        int32_t parents[ROWS] = {-1}, children[ROWS] = {0}, siblings[ROWS] = {0};
        g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct inline_node));
        g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct il_row));
        struct bit_writer out = {0};

        for (int32_t i = 1; i < ROWS; i++) {
            parents[i] = g_rand_int_range(random, 0, i);
            siblings[i] = children[parents[i]];
            children[parents[i]] = i;
        }
        put_nibbles(&out, ROWS, true);
        put_nibbles(&out, 0, true);
        for (int32_t i = 0; i < ROWS; i++) {
            put_bits(&out, UINT64_C(0x7f0000001000) + (uint64_t)i, 64);
            put_signed(&out, i ? 5 : 2);
            put_signed(&out, children[i] - (i ? children[i - 1] : 0));
            put_signed(&out, siblings[i] - (i ? siblings[i - 1] : 0));
        }
        if (round % 2)
            out.bytes[g_rand_int(random) % (out.count / 8)] = (uint8_t)g_rand_int(random);
        coreclr_decode_tree(written(&out), 9, &(struct inline_tree){nodes, rows});
        cr_assert(round % 2 || nodes->len == ROWS);
        for (uint32_t i = 0; i < nodes->len; i++) {
            struct inline_node node = g_array_index(nodes, struct inline_node, i);

            cr_assert(node.parent < i || node.parent == NO_IL);
            cr_assert(round % 2 ||
                      (node.parent == (uint32_t)parents[i] && node.call_offset == 5 * i &&
                       node.handle == UINT64_C(0x7f0000001000) + i));
        }
    }
}
