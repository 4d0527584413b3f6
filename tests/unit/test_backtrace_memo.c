#include "backtrace_memo.h"
#include "support.h"

/* Few enough values that backtraces repeat, of one to five bytes each. */
static void put_step(GByteArray *bytes, GRand *random)
{
    for (int more = g_rand_int_range(random, 0, 2) * 4; more; more--)
        g_byte_array_append(bytes, (const uint8_t *)"\x83", 1);
    g_byte_array_append(bytes, (const uint8_t *)"\x01", 1);
}

/* The plain way: a number that stands for all of the frames. */
static uint32_t decode(struct cursor *records, uint64_t *method)
{
    uint32_t stack = 1;

    for (uint64_t depth = cursor_uleb(records); depth; depth--) {
        *method += (uint64_t)cursor_sleb(records);
        stack = stack * 1000003 + (uint32_t)*method;
    }
    return stack | 1U << 31;
}

Test(backtrace_memo, it_gives_what_decoding_would)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(12);
    g_autofree struct backtrace_memo *memo = g_new0(struct backtrace_memo, 1);
    int hits = 0;

    for (int round = 0; round < 20000; round++) {
        uint8_t depth = (uint8_t)g_rand_int_range(random, 0, round % 10 ? 7 : 60);
        g_autoptr(GByteArray) bytes = g_byte_array_append(g_byte_array_new(), &depth, 1);
        uint64_t method = g_rand_int(random) % 2, plain_method = method;
        uint64_t generation = 1 + round / 5000;

        for (int steps = depth + g_rand_int_range(random, 0, 8); steps; steps--)
            put_step(bytes, random);

        struct cursor records = cursor_over(bytes->data, bytes->len), plain = records;
        uint32_t stack = decode(&plain, &plain_method) ^ (uint32_t)generation;
        struct backtrace_slot *slot = backtrace_memo_find(memo, &records, &method, generation);

        if (slot->stack ? slot->stack != stack || method != plain_method || records.at != plain.at
                        : records.at != 0)
            cr_assert_fail("in round %d", round);
        hits += slot->stack != 0;
        slot->stack = stack;
        slot->last_method = plain_method;
    }
    cr_assert_gt(hits, 5000);
}
