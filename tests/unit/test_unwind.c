#include "mono/layout.h"
#include "support.h"

/* push rbp at 0, mov rbp, rsp at 1; then the epilogue, whose rules must not apply to the body. */
static const uint8_t with_frame[] = {0x0c, 7, 8,    0x90, 1,    0x41, 0x0e, 16, 0x86, 2,   0x43,
                                     0x0d, 6, 0x1c, 0x0a, 0x41, 0x0c, 7,    8,  0x41, 0x0b};

static void assert_rule(uint64_t offset, enum unwind_base base, int cfa_offset, int fp_offset)
{
    struct unwind_rule rule = mono_unwind_rule(cursor_over(with_frame, sizeof(with_frame)), offset);

    cr_assert(rule.base == base && rule.cfa_offset == cfa_offset && rule.fp_offset == fp_offset,
              "at offset %d", (int)offset);
}

Test(unwind, monos_rules_follow_the_prologue)
{
    assert_rule(0, UNWIND_FROM_SP, 8, 0);
    assert_rule(1, UNWIND_FROM_SP, 16, -16);
    assert_rule(4, UNWIND_FROM_FP, 16, -16);
    assert_rule(5, UNWIND_FROM_FP, 16, -16);
    assert_rule(500, UNWIND_FROM_FP, 16, -16);
}

Test(unwind, a_step_takes_the_callers_registers_from_the_copy)
{
    const uint64_t words[] = {0, 0, 0x1100, 0x401234};
    struct stack_sample frame = {1, 0x1000, 0x1010, 0x1000, cursor_over(words, sizeof(words))};
    const struct unwind_rule rule = {UNWIND_FROM_FP, 16, -16};

    cr_assert(unwind_step(&frame, rule));
    cr_assert(frame.pc == 0x401234 && frame.sp == 0x1020 && frame.fp == 0x1100);
    cr_assert_not(unwind_step(&frame, rule), "the next frame is past the copy");
}

Test(unwind, any_rule_moves_up_the_stack_or_stops)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    const uint64_t words[64] = {0};
    int steps = 0;

    for (int round = 0; round < 50000; round++) {
        g_autoptr(GByteArray) ops =
            g_byte_array_append(g_byte_array_new(), with_frame, sizeof(with_frame));
        struct stack_sample frame = {1, 0x1040, 0x1080, 0x1000, cursor_over(words, sizeof(words))};

        damage(random, ops, 0, ops->len, 2);
        if (!unwind_step(&frame, mono_unwind_rule(cursor_over(ops->data, ops->len), 9)))
            continue;
        steps++;
        if (frame.sp <= 0x1040 || frame.sp > 0x1000 + sizeof(words))
            cr_assert_fail("in round %d", round);
    }
    cr_assert(steps > 1000 && steps < 49000);
}
