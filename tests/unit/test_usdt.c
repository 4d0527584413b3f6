#include "binary/usdt_notes.h"
#include "support.h"

static void assert_operand(const char *text, struct usdt_operand expected)
{
    struct usdt_spec spec;

    cr_assert(usdt_parse_operands(text, &spec) && spec.count == 1, "%s", text);
    cr_assert_arr_eq(&spec.operands[0], &expected, sizeof(expected), "%s", text);
}

Test(usdt, each_form_of_operand)
{
    const __u8 none = CPU_NO_REGISTER;

    assert_operand("-4@$-5", (struct usdt_operand){-5, none, none, 1, false, 4, true});
    assert_operand("1@%r9b", (struct usdt_operand){0, CPU_R9, none, 1, false, 1, false});
    assert_operand("8@(%rsp)", (struct usdt_operand){0, CPU_RSP, none, 1, true, 8, false});
    assert_operand("-2@-0x18(%rbp)", (struct usdt_operand){-24, CPU_RBP, none, 1, true, 2, true});
    assert_operand("4@16(%rax,%rdx,8)", (struct usdt_operand){16, CPU_RAX, CPU_RDX, 8, true, 4});
}

Test(usdt, what_is_not_understood_is_not_guessed)
{
    const char *const texts[] = {"8@counter(%rip)", "8@8(%rip)", "3@%rax",
                                 "8@%xmm0",         "1@%ah",     "8@"};
    struct usdt_spec spec;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        cr_assert(!usdt_parse_operands(texts[i], &spec), "%s", texts[i]);
    cr_assert(usdt_parse_operands("", &spec) && spec.count == 0);
    cr_assert(usdt_parse_operands("8@%rdi -4@%esi", &spec) && spec.count == 2);
}

Test(usdt, any_text_gives_operands_that_bpf_can_read_or_none)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char *const pieces[] = {" 8@%rdi", " -2@", "$7",   "(%rax", ",%r8d",
                                  ",4",      ")",    "-0x1", "\xff"};

    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        struct usdt_spec spec;

        for (int left = g_rand_int_range(random, 0, 20); left; left--)
            g_string_append(
                text,
                pieces[g_rand_boolean(random) ? 0 : g_rand_int(random) % G_N_ELEMENTS(pieces)]);
        if (!usdt_parse_operands(text->str, &spec))
            continue;
        cr_assert_leq(spec.count, MAX_USDT_ARGUMENTS);
        for (uint32_t i = 0; i < spec.count; i++) {
            const struct usdt_operand *operand = &spec.operands[i];

            cr_assert(operand->base <= CPU_NO_REGISTER && operand->index <= CPU_NO_REGISTER &&
                          (operand->bytes == 8 || operand->bytes == 2),
                      "%s", text->str);
        }
    }
}
