/* Buffers that are built here, object by object, so that their contents are known. */
#include "alloc/buffer_walk.h"
#include "managed.h"
#include "support.h"

#define MARGIN 64
#define WORDS 256
#define MANY_TYPES 340 /* as many as fit into a buffer of .NET */

enum handle {
    SMALL = 0x10000, /* 24 bytes */
    ARRAY = 0x20000, /* 24 bytes, and 8 for each element */
    FILLER = 0x30000,
    DATA = 0x40000, /* looks like a pointer, and is no type */
    FIRST_OF_MANY = 0x50000,
};

static struct symbolizer *symbolizer;
static uint64_t words[3 * MANY_TYPES];
static size_t used;
static bool carries_on;
static struct buffer_walk walk;

static char *find_type(struct managed *managed, uint64_t handle, struct type_info *type)
{
    (void)managed;
    *type = (struct type_info){NULL, 24, handle == ARRAY ? 8 : 0, 8, handle == FILLER};
    return handle == SMALL || handle == ARRAY || handle == FILLER || handle >= FIRST_OF_MANY
               ? g_strdup("T")
               : NULL;
}

static void set_up(void)
{
    static const struct managed_ops ops = {.find_type = find_type};
    static struct managed managed = {&ops};

    symbolizer = symbolizer_new(NULL, SYMBOLS_RUNTIME);
    symbolizer_set_managed(symbolizer, &managed);
}

static void tear_down(void)
{
    symbolizer_free(symbolizer);
}

TestSuite(buffer_walk, .init = set_up, .fini = tear_down);

static void put_words(uint64_t word, size_t count)
{
    while (count--)
        words[used++] = word;
}

static void put(enum handle handle, size_t length)
{
    put_words(handle, 1);
    put_words(length, 1);
    put_words(DATA, length);
    put_words(0, 1);
}

static uint64_t bytes_of(enum handle handle, uint32_t margin)
{
    uint64_t bytes = 0;

    buffer_walk(&walk, symbolizer, cursor_over(words, 8 * used), margin, carries_on);
    for (size_t i = 0; i < walk.size_class_count; i++)
        bytes += walk.size_classes[i].handle == handle ? walk.size_classes[i].bytes : 0;
    return bytes;
}

/* The sampled object is an array. After it come 48 bytes of SMALL and 40 of ARRAY. */
static void assert_rest_is_counted(uint32_t margin)
{
    put(SMALL, 0);
    put(ARRAY, 2);
    put(SMALL, 0);
    for (int again = 0; again < 2; again++) { /* the second time, the types are known */
        cr_assert_eq(bytes_of(SMALL, margin), 48);
        cr_assert_eq(bytes_of(ARRAY, margin), 40);
        cr_assert_eq(walk.bytes_left, 0);
    }
}

Test(buffer_walk, with_a_known_start_the_first_object_is_left_out)
{
    put(ARRAY, 5);
    assert_rest_is_counted(0);
    put(DATA, 0);
    cr_assert(bytes_of(SMALL, 0) == 48 && walk.bytes_left == 24);
}

Test(buffer_walk, a_buffer_after_unused_room)
{
    put_words(0, MARGIN / 8);
    put(ARRAY, 5);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, a_short_buffer_after_unused_room)
{
    put_words(0, MARGIN / 4);
    put(ARRAY, 5);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, every_object_may_be_of_another_type)
{
    for (int i = 0; i < MANY_TYPES; i++)
        put(FIRST_OF_MANY + 8 * i, 0);
    for (uint32_t margin = 0; margin <= MARGIN; margin += MARGIN) {
        cr_assert_eq(bytes_of(FIRST_OF_MANY + 8 * (MANY_TYPES - 1), margin), 24);
        cr_assert(walk.size_class_count == MANY_TYPES && !walk.bytes_left);
    }
}

Test(buffer_walk, a_buffer_that_carries_on_from_the_last)
{
    put(SMALL, 0);
    put(FILLER, 0);
    put(ARRAY, 5);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, a_sampled_that_begins_before_the_copy)
{
    put_words(DATA, 2);
    put_words(7, 20);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, a_sampled_array_of_zeros_that_begins_before_the_copy)
{
    carries_on = true;
    put_words(0, MARGIN / 4);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, a_short_buffer_after_another_threads)
{
    for (int i = 0; i < 10; i++)
        put(SMALL, 0);
    put_words(0, 30);
    put(ARRAY, 5);
    assert_rest_is_counted(MARGIN);
}

Test(buffer_walk, the_inside_of_a_long_sampled_holds_no_objects)
{
    put_words(DATA, WORDS);
    cr_assert(!bytes_of(SMALL, MARGIN) && !walk.size_class_count && !walk.bytes_left);
}

Test(buffer_walk, any_contents_give_no_more_than_their_size)
{
    const uint64_t choices[] = {SMALL, ARRAY, FILLER, DATA, 0, 1, 3, UINT32_MAX};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);

    for (int epoch = 0; epoch < 2000; epoch++) {
        uint32_t margin = epoch % 2 * MARGIN;

        used = 0;
        for (int left = g_rand_int_range(random, 0, WORDS); left; left--)
            put_words(choices[g_rand_int(random) % G_N_ELEMENTS(choices)], 1);

        uint64_t counted = bytes_of(SMALL, margin) + bytes_of(ARRAY, margin);

        cr_assert_leq(counted + walk.bytes_left, 8 * used);
    }
}
