#include "support.h"

#include <allocbpf/cursor.h>

#define OVER(...) cursor_over((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

Test(cursor, reads_the_leb128_examples_of_the_dwarf_standard)
{
    struct cursor bytes = OVER(0xb9, 0x64, 0x7e, 0xff, 0x7e);

    cr_assert_eq(cursor_uleb(&bytes), 12857);
    cr_assert_eq(cursor_sleb(&bytes), -2);
    cr_assert_eq(cursor_sleb(&bytes), -129);
    cr_assert_not(bytes.failed);
}

Test(cursor, reads_the_compressed_integer_examples_of_ecma_335)
{
    struct cursor bytes = OVER(0x7f, 0xae, 0x57, 0xc0, 0, 0x40, 0, 0xff, 0xfd, 0, 0, 1);

    cr_assert_eq(cursor_packed(&bytes), 0x7f);
    cr_assert_eq(cursor_packed(&bytes), 0x2e57);
    cr_assert_eq(cursor_packed(&bytes), 0x4000);
    cr_assert_eq(cursor_packed(&bytes), 0xfd000001);
}

Test(cursor, stays_failed_after_a_read_past_the_end)
{
    struct cursor bytes = OVER(1, 2, 3);

    cr_assert_eq(cursor_uint(&bytes, 4), 0);
    cr_assert_eq(cursor_uint(&bytes, 1), 0);
    cr_assert(bytes.failed);
}

Test(cursor, refuses_what_has_no_end)
{
    struct cursor text = OVER('a', 'b');
    struct cursor number = OVER(0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1);

    cr_assert_str_eq(cursor_string(&text), "");
    cursor_uleb(&number);
    cr_assert(text.failed && number.failed);
    cr_assert(cursor_at(OVER(1), UINT64_MAX).failed);
}
