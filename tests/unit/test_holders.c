/* Who is charged for the waits for one lock. Times are in milliseconds. */
#include "contention/history.h"
#include "contention/holders.h"
#include "support.h"

#include <allocbpf/units.h>

enum {
    HOLDER = 1,
    OTHER,
    WAITER,
    SECOND_WAITER
};
enum {
    NAP = 100,
    READ,
    INSIDE,
    OUTSIDE,
    RELEASE,
    STACKS
};

static struct catalog *catalog;
static struct holders *holders;
static uint64_t ms_at[STACKS], ms_of[HOLDER_ACTIVITIES];

static void take(void *unused, const struct event *event)
{
    (void)unused;
    ms_at[event->wait.stack] += event->wait.ns / NS_PER_MS;
    ms_of[event->wait.activity] += event->wait.ns / NS_PER_MS;
}

static void change(uint32_t tid, uint64_t ms, enum span_state state, uint32_t stack)
{
    holders_change(holders, tid, ms * NS_PER_MS, state, &(struct block_point){stack});
}

static void sample(uint64_t ms, uint32_t stack)
{
    holders_sample(holders, HOLDER, ms * NS_PER_MS, &(struct block_point){stack});
}

static void begin(uint32_t tid, uint64_t ms, uint32_t owner)
{
    holders_begin_wait(
        holders,
        &(struct lock_wait){tid, 1, 1, 1, ms * NS_PER_MS, .has_probes = true, .is_exclusive = true},
        owner);
}

static void end(uint32_t tid, uint64_t ms)
{
    holders_end_wait(holders, tid, ms * NS_PER_MS);
}

static void release(uint32_t tid, uint64_t ms, uint32_t woken)
{
    holders_release(holders, tid, ms * NS_PER_MS, woken, &(struct block_point){RELEASE});
}

static void finish(void)
{
    holders_flush(holders, 0, true);
}

static void set_up(void)
{
    catalog = catalog_new((struct event_sink){take});
    holders = holders_new(1, catalog, (struct event_sink){take});
    change(HOLDER, 1, SPAN_RUNNING, 0);
}

static void tear_down(void)
{
    holders_free(holders);
    catalog_free(catalog);
}

TestSuite(holders, .init = set_up, .fini = tear_down);

Test(holders, each_deed_counts_once_for_each_waiter)
{
    change(HOLDER, 5, SPAN_SLEEP, NAP);
    begin(WAITER, 10, 0);
    begin(SECOND_WAITER, 20, 0);
    change(HOLDER, 30, SPAN_IO, READ);
    release(HOLDER, 37, WAITER);
    end(WAITER, 38);
    change(WAITER, 38, SPAN_SLEEP, NAP);
    release(WAITER, 138, SECOND_WAITER);
    end(SECOND_WAITER, 141);
    finish();
    cr_assert_eq(ms_at[NAP], 130, "10 ms for one, 10 for two, and 100 for one");
    cr_assert_eq(ms_at[READ], 14);
    cr_assert_eq(ms_of[HOLDER_HANDOVER], 5, "1 ms for two, and 3 for one");
    cr_assert_eq(ms_of[HOLDER_UNKNOWN], 0);
}

Test(holders, a_short_hold_takes_the_last_sample_from_inside_the_lock)
{
    for (uint64_t ms = 100; ms <= 300; ms += 100) {
        sample(ms - 1, OUTSIDE);
        begin(WAITER, ms, 0);
        if (ms == 200)
            sample(ms + 2, INSIDE);
        release(HOLDER, ms + 4, WAITER);
        end(WAITER, ms + 4);
    }
    finish();
    cr_assert_eq(ms_at[RELEASE], 4);
    cr_assert_eq(ms_at[INSIDE], 8);
    cr_assert_eq(ms_at[OUTSIDE], 0);
}

Test(holders, a_sample_between_two_waits_is_not_from_inside_the_lock)
{
    begin(WAITER, 10, 0);
    end(WAITER, 12);
    sample(20, OUTSIDE);
    begin(WAITER, 30, 0);
    release(HOLDER, 35, WAITER);
    finish();
    cr_assert_eq(ms_at[RELEASE], 7);
}

Test(holders, without_a_release_only_a_known_owner_is_charged)
{
    change(HOLDER, 5, SPAN_SLEEP, NAP);
    begin(WAITER, 10, HOLDER);
    end(WAITER, 40);
    begin(WAITER, 1000, 0);
    end(WAITER, 1007);
    finish();
    cr_assert_eq(ms_at[NAP], 30);
    cr_assert_eq(ms_of[HOLDER_UNKNOWN], 7);
}

Test(holders, a_thread_that_took_over_unseen_is_not_charged)
{
    change(OTHER, 5, SPAN_SLEEP, NAP);
    begin(WAITER, 10, HOLDER);
    release(OTHER, 40, WAITER);
    end(WAITER, 40);
    finish();
    cr_assert_eq(ms_of[HOLDER_UNKNOWN], 30);
}

Test(holders, a_hold_with_more_deeds_than_a_history_has_room_for_keeps_their_lengths)
{
    const uint64_t rounds = UINT64_C(10) * MAX_DEEDS;

    begin(WAITER, 10, 0);
    for (uint64_t i = 0; i < rounds; i++) {
        change(HOLDER, 10 + 3 * i, SPAN_IO, READ);
        change(HOLDER, 12 + 3 * i, SPAN_SLEEP, NAP);
    }
    release(HOLDER, 10 + 3 * rounds, WAITER);
    finish();
    cr_assert_eq(ms_at[READ], 2 * rounds);
    cr_assert_eq(ms_at[NAP], rounds);
}
