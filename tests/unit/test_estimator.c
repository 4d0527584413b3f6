/* The estimator against seeded simulations, whose true figures are known. */
#include "runtime.h"
#include "simulation.h"
#include "support.h"

#include <math.h>

#define USUAL_NS 20e3

enum {
    A = 2, /* like the next, as a type and as a stack */
    B,
    C,
    FIRST_SITE = 10,
};

#define assert_right(row, share)                                                                   \
    cr_assert_float_eq((double)(row).amount.bytes, (row).true_bytes, (row).true_bytes *(share),    \
                       "%g, not %g", (double)(row).amount.bytes, (row).true_bytes)

/* Eight sites, the first the most common, of three types and several sizes. */
static struct allocation irregular(uint64_t number G_GNUC_UNUSED, GRand *random)
{
    uint32_t site = (uint32_t)(8 * pow(g_rand_double(random), 2));

    return (struct allocation){{A + site % 3, FIRST_SITE + site, 24 + 8 * (site % 3 * site % 4)},
                               USUAL_NS};
}

/* Its phases last tens of milliseconds, and each prefers other sites, at another rate. */
static struct allocation in_phases(uint64_t number, GRand *random)
{
    static uint32_t phase;
    struct allocation next = irregular(number, random);

    if (!number || !g_rand_int_range(random, 0, 1500))
        phase = (uint32_t)g_rand_int_range(random, 0, 4);
    next.object.stack = FIRST_SITE + (next.object.stack + 2 * phase) % 8;
    next.before_ns *= 0.5 + phase / 2.0;
    return next;
}

Test(estimator, always_armed_each_type_has_exactly_its_bytes)
{
    g_autofree struct outcome_of_run *run = simulate((struct simulation){irregular, 1, 3, 1});

    for (uint32_t type = A; type <= C; type++)
        assert_right(run->types[type], 0.001);
    assert_right(run->total, 1e-5);
}

/* Over all rows of all runs: the share whose interval holds the truth, and the intervals' mean
 * width over the width that the errors call for. */
static void judge_intervals(struct simulation simulation)
{
    enum {
        RUNS = 30,
        ROWS = 11,
    };
    double held = 0, widths = 0, squares = 0;

    for (simulation.seed = 1; simulation.seed <= RUNS; simulation.seed++) {
        g_autofree struct outcome_of_run *run = simulate(simulation);

        for (uint32_t i = 0; i < ROWS; i++) {
            uint32_t id = i < 3 ? A + i : FIRST_SITE + i - 3;
            const struct row *row = i < 3 ? &run->types[id] : &run->stacks[id];
            struct bounds bounds = i < 3 ? bounds_of_type(run, id) : bounds_of_stack(run, id);

            held += (double)bounds.bytes_low <= row->true_bytes &&
                    row->true_bytes <= (double)bounds.bytes_high;
            widths += pow((double)(bounds.bytes_high - bounds.bytes_low) / row->true_bytes, 2);
            squares += pow((double)row->amount.bytes / row->true_bytes - 1, 2);
        }
    }
    cr_assert_geq(held / RUNS / ROWS, 0.9, "%g held", held / RUNS / ROWS);
    cr_assert_leq(sqrt(widths / squares) / (2 * 1.96), 1.5, "%g times as wide",
                  sqrt(widths / squares) / (2 * 1.96));
}

Test(estimator, intervals_hold_the_truth_when_always_armed)
{
    judge_intervals((struct simulation){irregular, .seconds = 2, 1, 4});
}

Test(estimator, intervals_hold_the_truth_for_a_steady_mix)
{
    judge_intervals((struct simulation){irregular, .seconds = 3, 5, 2});
}

Test(estimator, intervals_hold_the_truth_for_phases_that_outlast_an_interval)
{
    judge_intervals((struct simulation){in_phases, .seconds = 5, 8, 1});
}

static uint32_t sites_in_loop;

/* One type from several sites, with an array that is always the one that does not fit. */
static struct allocation beside_an_array(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    uint32_t step = number % (sites_in_loop + 1);

    return (struct allocation){step ? (struct sample){A, FIRST_SITE + step - 1, 32}
                                    : (struct sample){B, B, 600},
                               USUAL_NS};
}

/* A buffer holds a whole number of turns, so one site has every sample. */
static struct allocation alone(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    return (struct allocation){
        {A, FIRST_SITE + number % sites_in_loop, 32 + 32 * (sites_in_loop == 3)}, USUAL_NS};
}

Test(estimator, bursts_split_a_type_among_its_sites_in_lock_step)
{
    for (sites_in_loop = 2; sites_in_loop <= 5; sites_in_loop++) {
        for (int i = 0; i < 2; i++) {
            g_autofree struct outcome_of_run *run =
                simulate((struct simulation){i ? alone : beside_an_array, 1, 2, 5, 2});

            for (uint32_t site = 0; site < sites_in_loop; site++)
                assert_right(run->stacks[FIRST_SITE + site], 0.01);
        }
    }
}

Test(estimator, without_bursts_a_site_in_lock_step_has_an_interval_as_wide_as_the_doubt)
{
    sites_in_loop = 4;

    g_autofree struct outcome_of_run *run =
        simulate((struct simulation){alone, 1, 2, 5, .lacks_bursts = true});
    struct bounds site = bounds_of_stack(run, FIRST_SITE), type = bounds_of_type(run, A);

    cr_assert_gt((double)run->stacks[FIRST_SITE].amount.bytes, 0.99 * run->total.true_bytes);
    cr_assert_leq((double)site.bytes_low, run->stacks[FIRST_SITE].true_bytes);
    cr_assert_gt((double)type.bytes_low, 0.99 * run->total.true_bytes);
}

Test(estimator, without_bursts_a_type_that_is_never_sampled_keeps_its_bytes_and_has_no_stack)
{
    sites_in_loop = 2;

    g_autofree struct outcome_of_run *run =
        simulate((struct simulation){beside_an_array, 1, 2, 5, .lacks_bursts = true});

    assert_right(run->types[A], 0.01);
    assert_right(run->stacks[B], 0.01);
    cr_assert_float_eq((double)run->stacks[UNKNOWN].amount.bytes, run->types[A].true_bytes,
                       0.02 * run->types[A].true_bytes);
}

/* A site allocates a type for a second. From then on another does, and is never sampled. */
static struct allocation moving_on(uint64_t number, GRand *random)
{
    sites_in_loop = 1;
    return number < 45000 ? (struct allocation){{A, C, 32}, USUAL_NS}
                          : beside_an_array(number, random);
}

Test(estimator, bytes_do_not_go_to_a_stack_that_was_seen_earlier)
{
    g_autofree struct outcome_of_run *run =
        simulate((struct simulation){moving_on, 1, 20, 1, .lacks_bursts = true});

    cr_assert_leq((double)run->stacks[C].amount.bytes, 1.1 * run->stacks[C].true_bytes);
}

/* Of the 200 types, only one in 8 is ever sampled. */
static struct allocation many_types(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    return (struct allocation){{FIRST_SITE + number % 200, A, 32}, USUAL_NS};
}

Test(estimator, bytes_do_not_go_from_rare_types_to_those_that_were_sampled)
{
    g_autofree struct outcome_of_run *run =
        simulate((struct simulation){many_types, 1, 2, 1, .lacks_bursts = true});

    for (uint32_t type = FIRST_SITE; type < FIRST_SITE + 200; type++)
        assert_right(run->types[type], 0.01);
}

/* One site in a hundred, at a fixed place in a loop that is longer than any burst. */
static struct allocation rare_in_a_loop(uint64_t number, GRand *random)
{
    return (struct allocation){
        number % 1000 < 10 ? (struct sample){A, B, 32}
        : number % 2       ? (struct sample){A, A, 32}
                           : (struct sample){C, C, 8 * (uint64_t)g_rand_int_range(random, 3, 12)},
        USUAL_NS};
}

Test(estimator, a_loop_takes_nothing_from_a_site_outside_it)
{
    g_autofree struct outcome_of_run *run = simulate((struct simulation){rare_in_a_loop, 1, 30, 1});

    assert_right(run->stacks[B], 0.15);
    assert_right(run->stacks[A], 0.01);
}

/* The arrays of a loop grow slowly, through the size class of a rare site's and beyond. */
static struct allocation growing(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    struct sample array = {A, A, 264 + 8 * (number / 200 % 64)};

    return (struct allocation){number % 1001 == 1000 ? (struct sample){A, B, 256}
                               : number % 2          ? array
                                                     : (struct sample){C, C, 32},
                               USUAL_NS};
}

Test(estimator, a_loop_whose_sizes_change_gives_nothing_to_a_rare_site)
{
    g_autofree struct outcome_of_run *run = simulate((struct simulation){growing, 1, 10, 1});

    assert_right(run->stacks[A], 0.01);
    cr_assert_leq((double)run->stacks[B].amount.bytes, 1.3 * run->stacks[B].true_bytes);
}

/* Phases of some milliseconds. Traps take half of the fast one's time, and little of the other's.
 */
static struct allocation fast_and_slow(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    bool is_fast = number % 12000 < 11000;

    return (struct allocation){{is_fast ? A : B, is_fast ? A : B, 64}, is_fast ? 1250 : 30e3};
}

Test(estimator, what_traps_hide_goes_to_the_fast_phase_even_if_their_cost_is_misjudged)
{
    for (int tenths = 7; tenths <= 13; tenths += 3) {
        g_autofree struct outcome_of_run *run =
            simulate((struct simulation){fast_and_slow, 1, 20, 10, .trap_factor = tenths / 10.0});

        assert_right(run->types[A], 0.03);
        assert_right(run->types[B], 0.1);
    }
}

/* It works for a second and a little more, and then rests. */
static struct allocation then_idle(uint64_t number, GRand *random G_GNUC_UNUSED)
{
    static uint64_t last;

    last = number ? last : (uint64_t)g_rand_int_range(random, 50000, 52000);
    return (struct allocation){{A, A, 32}, number < last ? USUAL_NS : 5e9};
}

Test(estimator, work_that_ends_just_after_an_epoch_keeps_its_stacks)
{
    for (uint32_t seed = 1; seed <= 10; seed++) {
        g_autofree struct outcome_of_run *run =
            simulate((struct simulation){then_idle, seed, 3, 10});

        assert_right(run->stacks[A], 0.002);
    }
}

static double bytes_of_type[IDS];

static void collect(void *unused G_GNUC_UNUSED, const struct event *event,
                    uint32_t size_class G_GNUC_UNUSED)
{
    bytes_of_type[event->alloc.type] += (double)event->alloc.bytes;
}

static struct estimator *estimator;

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
    estimator = estimator_new(&(struct estimator_options){7, BUFFER, UNKNOWN, UNKNOWN, 1, collect});
    count(0, 0, 0);
}

static void finish(void)
{
    estimator_free(estimator);
}

static void settle(void)
{
    estimator_settle(estimator, &(struct epoch_end){1, .is_last = true});
}

TestSuite(counted, .init = start, .fini = finish);

/* A hundred hits in each interval. Returns their weighted bytes. */
static double refill(uint32_t tid, uint32_t type, uint32_t intervals)
{
    struct hit hit = {tid, 0, tid, GROUP_SMALL, 0, 1e6, 10, 0, 1};

    for (; hit.time_ns < 100ULL * intervals; hit.time_ns++) {
        hit.interval = (uint32_t)(1 + hit.time_ns / 100);
        estimator_add_sample(estimator, &hit, &(struct sample){type, type, 32});
        estimator_add_buffer(estimator, &hit, &(struct walked){type, BUFFER - 32, 31}, 1);
    }
    return 100.0 * intervals * hit.weight * BUFFER;
}

Test(counted, each_busy_thread_is_fitted_to_its_own_count_and_the_others_share_the_rest)
{
    double first = 1.2 * refill(1, A, 20), second = 0.5 * refill(2, B, 20);
    double ended = 1.1 * (refill(3, C, 1) + refill(4, C, 1));

    count(first, second, ended);
    settle();
    cr_assert_float_eq(bytes_of_type[A], first, 2);
    cr_assert_float_eq(bytes_of_type[B], second, 2);
    cr_assert_float_eq(bytes_of_type[C], ended, 2);
}

Test(counted, large_objects_that_are_all_seen_are_not_scaled)
{
    double small = 1.2 * refill(1, A, 20);

    estimator_add_sample(estimator,
                         &(struct hit){1, .group = GROUP_LARGE, .weight = 1, .thinning = 1},
                         &(struct sample){B, B, 1000000});
    count(small + 1000000, 0, 0);
    settle();
    cr_assert_eq(bytes_of_type[B], 1000000);
    cr_assert_float_eq(bytes_of_type[A], small, 2);
}

Test(counted, bytes_that_no_sample_can_explain_are_the_remainder)
{
    double seen = refill(1, A, 20);

    count(1e9, 0, 0);
    settle();
    cr_assert_leq(bytes_of_type[A], 1.5 * seen);
    cr_assert_float_eq(bytes_of_type[A] + bytes_of_type[UNKNOWN], 1e9, 2);
}

Test(counted, an_interval_that_stands_for_a_long_gap_does_not_outgrow_the_count)
{
    struct hit hit = {1, 0, 1, GROUP_SMALL, 1, 1e6, 1000, 0, 1};

    estimator_add_sample(estimator, &hit, &(struct sample){A, A, 32});
    estimator_add_buffer(estimator, &hit, &(struct walked){A, BUFFER - 32, 31}, 1);
    count(3 * BUFFER, 0, 0);
    settle();
    cr_assert_float_eq(bytes_of_type[A], 3 * BUFFER, 2);
}
