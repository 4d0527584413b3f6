/* The kernel's own figures are held against real limits in tests/kernels. */
#include "heap/memory_share.h"
#include "memory/memory_room.h"
#include "support.h"

#include <allocbpf/units.h>

#define PAGE_BYTES 4096
#define NO_LIMIT (INT64_MAX / PAGE_BYTES)

static uint64_t pages_under(struct memory_limits limits)
{
    return memory_room_under(&limits, PAGE_BYTES) / PAGE_BYTES;
}

Test(memory_room, the_tightest_group_on_the_way_up_decides)
{
    cr_assert_eq(
        pages_under((struct memory_limits){1, 3, {{400, 243}, {900, 800}, {NO_LIMIT, 5000}}}), 100);
    cr_assert_eq(pages_under((struct memory_limits){1, 2, {{400, 243}, {NO_LIMIT, 5000}}}), 157);
}

Test(memory_room, idle_pages_of_files_are_room_and_a_group_over_its_limit_has_none)
{
    cr_assert_eq(pages_under((struct memory_limits){1, 1, {{400, 399, 150}}}), 151);
    cr_assert_eq(pages_under((struct memory_limits){1, 1, {{400, 100, 150}}}), 400);
    cr_assert_eq(pages_under((struct memory_limits){1, 1, {{400, 410}}}), 0);
}

Test(memory_room, shares_that_are_held_at_once_add_up_to_less_than_the_whole)
{
    struct memory_share *shares[5];
    uint64_t sum = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        shares[i] = memory_share_take(32);
        sum += memory_share_of(shares[i], UINT64_C(1) << 40);
    }
    cr_assert(sum > 0 && sum < UINT64_C(1) << 40);
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        memory_share_free(shares[i]);
}
