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
