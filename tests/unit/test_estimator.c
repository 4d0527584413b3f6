#include "alloc/estimator.h"
#include "runtime.h"
#include "support.h"

enum {
    BUFFER = 4096,
    SIZE = 32,
    UNKNOWN = 1,
    A = 2,
    B = 3,
    IDS = 400
};

static struct estimator *estimator;
static double bytes_of[IDS][IDS]; /* by type, and by stack */
static double total_bytes, total_count;

static void collect(void *unused, const struct event *event)
{
    (void)unused;
    bytes_of[event->alloc.type][event->alloc.stack] += (double)event->alloc.bytes;
    total_bytes += (double)event->alloc.bytes;
    total_count += (double)event->alloc.count;
}

/* Threads 1 and 2 have the contexts 1 and 2. `ended` is what other threads have allocated. */
static void count(double first, double second, double ended)
{
    const struct thread_bytes threads[] = {{1, (uint64_t)first}, {2, (uint64_t)second}};
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(threads[0]));

    g_array_append_vals(list, threads, 2);
    estimator_note_counters(estimator, list, (uint64_t)(first + second + ended));
}

static void start(void)
{
    estimator = estimator_new(&(struct estimator_options){7, BUFFER, UNKNOWN, UNKNOWN, {collect}});
    count(0, 0, 0);
}

static void finish(void)
{
    estimator_free(estimator);
}

TestSuite(estimator, .init = start, .fini = finish);

struct refills {
    uint32_t tid, sampled, walked; /* types; each has one site, whose stack has the same id */
    int intervals, hits;
    double weight;
};

/* Returns the weighted bytes. */
static double refill(struct refills refills)
{
    static uint32_t interval;
    struct sample sample = {.tid = refills.tid,
                            .context = refills.tid,
                            .hit_share = 0.002,
                            .weight = refills.weight,
                            .thinning = 1,
                            .type = refills.sampled,
                            .size_bytes = SIZE};

    for (int i = 0; i < refills.intervals * refills.hits; i++) {
        sample.interval = interval += i % refills.hits == 0;
        estimator_add_object(estimator, &sample, refills.sampled);
        estimator_add_walked(estimator, &sample, refills.walked, BUFFER - SIZE, BUFFER / SIZE - 1);
    }
    return refills.intervals * refills.hits * refills.weight * BUFFER;
}

#define assert_near(actual, expected, share)                                                       \
    cr_assert_float_eq(actual, expected, (expected) * (share), "%g, not %g", actual,               \
                       (double)(expected))

Test(estimator, always_armed_it_gives_what_it_saw)
{
    double bytes = refill((struct refills){1, A, A, 10, 10, 1});

    count(bytes, 0, 0);
    estimator_settle(estimator, 1, true);
    cr_assert_eq(bytes_of[A][A], 100 * BUFFER);
    cr_assert_eq(total_count * SIZE, 100 * BUFFER);
}

Test(estimator, a_type_in_lock_step_has_its_bytes_and_an_unknown_stack)
{
    count(refill((struct refills){1, A, B, 10, 10, 1}), 0, 0);
    estimator_settle(estimator, 1, true);
    cr_assert_eq(bytes_of[A][A], 100 * SIZE);
    cr_assert_eq(bytes_of[B][UNKNOWN], 100 * (BUFFER - SIZE));
}

Test(estimator, sites_of_one_type_are_told_apart_by_size)
{
    enum {
        LONG = 64,
        LONG_SITE = 9
    };
    struct sample sample = {1, .weight = 1, .thinning = 1, .type = A, .size_bytes = SIZE};
    bool wants_search = false;

    for (int i = 0; i < 100; i++) {
        estimator_add_object(estimator, &sample, A);
        cr_assert_not(estimator_add_walked(estimator, &sample, A, BUFFER / 4 - SIZE, 31));
        wants_search = estimator_add_walked(estimator, &sample, A, 3 * BUFFER / 4, 48);
    }
    cr_assert(wants_search);
    estimator_add_sighting(estimator, A, LONG_SITE, LONG);
    estimator_settle(estimator, 1, true);
    assert_near(bytes_of[A][A], 25.0 * BUFFER, 1e-6);
    assert_near(bytes_of[A][LONG_SITE], 75.0 * BUFFER, 1e-6);
}

Test(estimator, such_bytes_wait_for_a_later_sample)
{
    double bytes = refill((struct refills){1, A, B, 10, 10, 1});

    count(bytes, 0, 0);
    estimator_settle(estimator, 1, false);
    count(bytes + refill((struct refills){1, B, B, 1, 1, 1}), 0, 0);
    estimator_settle(estimator, 2, true);
    cr_assert_eq(bytes_of[B][B], 100 * (BUFFER - SIZE) + BUFFER);
}

Test(estimator, each_busy_thread_is_fitted_to_its_own_count)
{
    double first = 3 * refill((struct refills){1, A, A, 20, 250, 10});
    double second = refill((struct refills){2, B, B, 20, 250, 10});

    count(first, second, 0);
    estimator_settle(estimator, 1, true);
    assert_near(bytes_of[A][A], first, 1e-6);
    assert_near(bytes_of[B][B], second, 1e-6);
}

/* 300 hits leave an interval 40% of its time, and 5 hits leave it 99%. */
Test(estimator, what_the_traps_hid_goes_to_the_fast_phase)
{
    double fast = refill((struct refills){1, A, A, 5, 300, 50}) / 0.4;
    double slow = refill((struct refills){1, B, B, 20, 5, 50}) / 0.99;

    count(fast + slow, 0, 0);
    estimator_settle(estimator, 1, true);
    assert_near(bytes_of[A][A], fast, 0.01);
    assert_near(bytes_of[B][B], slow, 0.01);
}

/* Here a hit really takes 0.3% of an interval, not the 0.2% that the samples say. */
Test(estimator, it_learns_what_a_trap_really_costs)
{
    double counted = 0, slow = 0;

    for (int epoch = 0; epoch < 20; epoch++) {
        slow = refill((struct refills){1, B, B, 20, 60, 50}) / (1 - 60 * 0.003);
        counted += slow + refill((struct refills){1, A, A, 5, 250, 50}) / (1 - 250 * 0.003);
        bytes_of[B][B] = 0;
        count(counted, 0, 0);
        estimator_settle(estimator, 1, false);
    }
    assert_near(bytes_of[B][B], slow, 0.01);
}

Test(estimator, threads_that_have_ended_share_the_rest_of_the_total)
{
    double first = refill((struct refills){1, A, A, 20, 250, 10});
    double ended = refill((struct refills){3, B, B, 1, 250, 10}) +
                   refill((struct refills){4, B, B, 1, 250, 10});

    count(first, 0, 2 * ended);
    estimator_settle(estimator, 1, true);
    assert_near(bytes_of[A][A], first, 1e-6);
    assert_near(bytes_of[B][B], 2 * ended, 1e-6);
}

Test(estimator, large_objects_are_not_scaled)
{
    const struct sample large = {1,         .group = GROUP_LARGE, .weight = 1, .thinning = 1,
                                 .type = B, .size_bytes = 1000000};
    double small = 2 * refill((struct refills){1, A, A, 20, 250, 10});

    estimator_add_object(estimator, &large, B);
    count(small + 1000000, 0, 0);
    estimator_settle(estimator, 1, true);
    cr_assert_eq(bytes_of[B][B], 1000000);
    assert_near(bytes_of[A][A], small, 1e-6);
}

Test(estimator, an_epoch_that_missed_a_burst_leaves_its_bytes_to_the_next)
{
    double slow = refill((struct refills){1, B, B, 20, 5, 50});

    count(6 * slow, 0, 0);
    estimator_settle(estimator, 1, false);
    refill((struct refills){1, B, B, 20, 5, 50});
    refill((struct refills){1, A, A, 1, 300, 50});
    count(12 * slow, 0, 0);
    estimator_settle(estimator, 2, true);
    assert_near(bytes_of[B][B], 2 * slow, 0.2);
    assert_near(total_bytes, 12 * slow, 1e-6);
}

Test(estimator, large_objects_in_intervals_do_not_take_the_bytes_of_unseen_small_ones)
{
    const struct sample large = {
        1,           .group = GROUP_LARGE, .interval = 1, .hit_share = 1e-4,
        .weight = 2, .thinning = 1,        .type = B,     .size_bytes = 1000000};

    estimator_add_object(estimator, &large, B);
    count(12e6, 0, 0);
    estimator_settle(estimator, 1, false);
    assert_near(bytes_of[B][B], 2e6, 0.001);
}

Test(estimator, the_time_after_the_last_interval_is_like_the_epoch_before)
{
    double bytes = refill((struct refills){1, A, A, 20, 50, 10});

    count(bytes, 0, 0);
    estimator_settle(estimator, 1, false);
    count(1.1 * bytes, 0, 0);
    estimator_settle(estimator, 2, true);
    assert_near(bytes_of[A][A], 1.1 * bytes, 1e-6);
}

Test(estimator, a_burst_that_ended_between_two_intervals_is_like_its_start)
{
    double start_bytes = refill((struct refills){1, A, A, 1, 500, 1});

    count(20 * start_bytes, 0, 0);
    estimator_settle(estimator, 1, false);
    refill((struct refills){2, B, B, 1, 1, 1});
    count(20 * start_bytes, BUFFER, 0);
    estimator_settle(estimator, 2, false);
    assert_near(bytes_of[A][A], 20 * start_bytes, 0.001);
    cr_assert_leq(bytes_of[B][B], 2 * BUFFER);
}

Test(estimator, bytes_that_no_sample_can_explain_stay_unknown)
{
    refill((struct refills){1, A, A, 1, 1, 1});
    count(1e9, 0, 0);
    estimator_settle(estimator, 1, true);
    cr_assert_leq(bytes_of[A][A], 2 * BUFFER);
    assert_near(bytes_of[UNKNOWN][UNKNOWN], 1e9, 1e-4);
}

Test(estimator, rare_types_that_were_sampled_stand_for_those_that_were_not)
{
    double common = refill((struct refills){1, A, A, 10, 100, 1}), rare = 0;

    for (uint32_t i = 0; i < 100; i++)
        rare += refill((struct refills){1, 100 + i, 200 + i, 1, 1, 1});
    count(common + rare, 0, 0);
    estimator_settle(estimator, 1, true);
    assert_near(total_bytes, common + rare, 1e-4);
    cr_assert_eq(bytes_of[A][A], common);
    assert_near(bytes_of[150][150], BUFFER, 0.02);
    cr_assert_eq(bytes_of[250][UNKNOWN], 0);
}

Test(estimator, a_type_of_one_short_phase_is_rare_too)
{
    double bytes = refill((struct refills){1, A, A, 10, 100, 1});

    for (uint32_t i = 0; i < 100; i++)
        bytes +=
            refill((struct refills){1, 100 + i, i < 30 ? 300 : A, 1, 1, 1}); /* 3% of this epoch */
    count(bytes, 0, 0);
    estimator_settle(estimator, 1, false);
    bytes += refill((struct refills){1, A, A, 10, 400, 1});
    count(bytes, 0, 0);
    estimator_settle(estimator, 2, true);
    assert_near(total_bytes, bytes, 1e-4);
    cr_assert_eq(bytes_of[300][UNKNOWN], 0);
}
