/* One thread's steps, with some of its switches left out. Times are in microseconds. */
#include "sched/thread_states.h"
#include "support.h"

#include <allocbpf/units.h>

#define LOCK_TYPE 7

static struct thread_states states;
static uint64_t us_in[SPAN_THREAD_STATES], waits, waited_us;

static void take_span(void *unused, const struct event *event)
{
    (void)unused;
    us_in[event->span.state] += event->span.ns / NS_PER_US;
}

static void take_wait(void *unused, const struct lock_wait *wait, uint64_t ns)
{
    (void)unused;
    (void)wait;
    waits++;
    waited_us += ns / NS_PER_US;
}

static void step(enum sched_step step, uint64_t time_us, uint64_t ran_us, enum span_state reason)
{
    const struct sched_record record = {
        {.tid = 1, .time_ns = time_us * NS_PER_US}, step, .ran_ns = ran_us * NS_PER_US};

    thread_states_step(&states, &record,
                       (struct block_point){.state = reason, .lock_type = LOCK_TYPE});
}

static void set_up(void)
{
    states = (struct thread_states){
        1, g_hash_table_new_full(NULL, NULL, NULL, g_free), {take_span}, {take_wait}};
    step(SCHED_RUN, 1000, 500, 0);
}

static void tear_down(void)
{
    g_hash_table_unref(states.threads);
}

TestSuite(thread_states, .init = set_up, .fini = tear_down);

Test(thread_states, a_sleep_whose_end_was_missed_is_no_running_time)
{
    step(SCHED_BLOCK, 1100, 600, SPAN_SLEEP);
    step(SCHED_BLOCK, 51130, 630, SPAN_SLEEP);
    cr_assert_eq(us_in[SPAN_SLEEP], 50000);
    cr_assert_eq(us_in[SPAN_RUNNING], 130);
}

Test(thread_states, nor_is_a_wait_for_a_core)
{
    step(SCHED_BLOCK, 1100, 600, SPAN_SLEEP);
    step(SCHED_WAKE, 2100, 600, 0);
    step(SCHED_EXIT, 6130, 630, 0);
    cr_assert_eq(us_in[SPAN_SLEEP], 1000);
    cr_assert_eq(us_in[SPAN_RUNNABLE], 4000);
    cr_assert_eq(us_in[SPAN_RUNNING], 130);
}

Test(thread_states, a_thread_that_left_unseen_ran_for_as_long_as_the_scheduler_says)
{
    step(SCHED_RUN, 9000, 800, 0);
    cr_assert_eq(us_in[SPAN_RUNNING], 300);
    cr_assert_eq(us_in[SPAN_RUNNABLE], 7700);
}

Test(thread_states, a_wait_for_a_lock_whose_end_was_missed_still_counts)
{
    step(SCHED_BLOCK, 1100, 600, SPAN_LOCK);
    step(SCHED_BLOCK, 3130, 630, SPAN_LOCK);
    step(SCHED_RUN, 4130, 630, 0);
    cr_assert_eq(waits, 2);
    cr_assert_eq(waited_us, 3000);
}

Test(thread_states, a_wait_at_a_probed_lock_lasts_until_its_end_whatever_the_stack_says)
{
    struct sched_record probe = {{.tid = 1, .time_ns = 1050 * NS_PER_US}, SCHED_PROBE};

    thread_states_at_lock(
        &states, &probe,
        &(struct lock_wait){1, .lock = 1, probe.header.time_ns, .has_probes = true});
    step(SCHED_BLOCK, 1100, 600, SPAN_SLEEP);
    step(SCHED_RUN, 2100, 600, 0);
    cr_assert_eq(waits, 0);
    probe.header.time_ns = 2150 * NS_PER_US;
    thread_states_at_lock(&states, &probe, NULL);
    cr_assert_eq(waited_us, 1100);
    cr_assert_eq(us_in[SPAN_LOCK], 1000);
}
