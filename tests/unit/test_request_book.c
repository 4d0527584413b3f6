/* The book of requests, on made-up load whose counts and lengths are known. */
#include "requests/request_book.h"
#include "support.h"

#include <allocbpf/units.h>

#define SECONDS 20
#define PERIOD_NS (200 * NS_PER_MS)
#define MAX_CALLERS 8
#define QUICK_NS (300 * NS_PER_US)
#define SLOW_NS (40 * NS_PER_MS)

enum {
    QUICK,
    SLOW,
    ROUTES
};

struct caller {
    double slow_share;
    unsigned requests_per_connection; /* 0 for no end */
    uint64_t next_ns;                 /* at first, from the start of the recording */
    uint64_t connection;
    uint32_t ordinal;
};

struct load {
    struct caller callers[MAX_CALLERS];
    GRand *random;
    uint64_t connections, trap_ns;
    uint64_t truth[ROUTES], counted[ROUTES], guessed[ROUTES], running_ns;
    GHashTable *is_slow; /* a set of label ids */
};

static void hear(void *consumer, const struct event *event)
{
    struct load *load = consumer;
    bool is_slow = g_hash_table_contains(load->is_slow, GUINT_TO_POINTER(event->labels));

    if (event->kind == EVENT_LABELS && !strcmp(event->label_set.values[LABEL_ROUTE], "GET /s"))
        g_hash_table_add(load->is_slow, GUINT_TO_POINTER(event->label_set.id));
    if (event->kind == EVENT_REQUEST_TIME && event->request.part == PART_RUNNING)
        load->running_ns += event->request.ns;
    if (event->kind != EVENT_REQUEST)
        return;
    cr_assert_eq(event->request.ns, is_slow ? SLOW_NS : QUICK_NS);
    load->counted[is_slow] += event->request.count;
    load->guessed[is_slow] += event->request.is_guessed ? event->request.count : 0;
}

/* A connection's address is its caller's place. */
static uint64_t read_key(void *context, uint64_t connection)
{
    const struct caller *caller = &((const struct load *)context)->callers[connection];

    return caller->connection << KEY_CONNECTION_SHIFT | (caller->ordinal + 1);
}

/* `interval` is 0 in a gap. */
static void serve(struct load *load, struct request_book *book, size_t place, uint64_t interval)
{
    struct caller *caller = &load->callers[place];
    bool is_slow = g_rand_double(load->random) < caller->slow_share;
    uint64_t begin_ns = caller->next_ns, end_ns = begin_ns + (is_slow ? SLOW_NS : QUICK_NS);

    if (!caller->connection || caller->ordinal == caller->requests_per_connection) {
        caller->connection = 2 * ++load->connections + 1;
        caller->ordinal = 0;
    }

    uint64_t key = caller->connection << KEY_CONNECTION_SHIFT | ++caller->ordinal;

    caller->next_ns = end_ns + (uint64_t)g_rand_int_range(load->random, 0, (int)QUICK_NS);
    load->truth[is_slow]++;
    if (!interval)
        return;
    caller->next_ns += load->trap_ns;
    request_book_begin(book, key,
                       &(struct request_begin_record){{.time_ns = begin_ns}, key, interval}, place);
    request_book_name(book, key,
                      &(struct request_text){1, .is_routed = true, .route = {is_slow ? 's' : 'q'}});
    request_book_end(book, key, end_ns, is_slow ? END_SEEN : END_OF_RUN);
}

static void serve_until(struct load *load, struct request_book *book, uint64_t time_ns,
                        uint64_t interval)
{
    for (size_t place = 0; place < MAX_CALLERS; place++) {
        while (load->callers[place].next_ns < time_ns)
            serve(load, book, place, interval);
    }
}

/* As a recording does, it begins with a second in which every request is seen. */
static void run(struct load *load, double duty)
{
    g_autoptr(Catalog) catalog = catalog_new((struct event_sink){hear, load});
    struct request_book *book = request_book_new(
        &(struct request_book_options){1, catalog, catalog_sink(catalog), read_key, load});
    struct request_interval interval = {0};
    uint64_t time_ns = NS_PER_S;

    load->random = g_rand_new_with_seed(19);
    load->is_slow = g_hash_table_new(NULL, NULL);
    for (size_t place = 0; place < MAX_CALLERS; place++)
        load->callers[place].next_ns += time_ns;
    while (time_ns < (1 + SECONDS) * NS_PER_S) {
        uint64_t length_ns = interval.number ? (uint64_t)(duty * (double)PERIOD_NS) : NS_PER_S;
        double gap_ns =
            (1 - duty) * (double)PERIOD_NS * g_rand_double_range(load->random, 0.5, 1.5);

        interval = (struct request_interval){interval.number + 1, length_ns, interval.gap_after_ns,
                                             (uint64_t)gap_ns};
        serve_until(load, book, time_ns += length_ns, interval.number);
        request_book_close(book, &interval);
        serve_until(load, book, time_ns += interval.gap_after_ns, 0);
        if (interval.number % 4 == 0)
            request_book_flush(book, time_ns, false);
    }
    request_book_flush(book, time_ns, true);
    request_book_free(book);
    g_hash_table_unref(load->is_slow);
    g_rand_free(load->random);
}

static void assert_counted(const struct load *load, int route, double tolerance)
{
    cr_assert_float_eq((double)load->counted[route] / (double)load->truth[route], 1, tolerance,
                       "%lu of %lu", load->counted[route], load->truth[route]);
}

static struct load load_of(double slow_share, unsigned requests_per_connection)
{
    struct load load = {0};

    for (size_t place = 0; place < MAX_CALLERS; place++)
        load.callers[place] = (struct caller){slow_share, requests_per_connection};
    return load;
}

Test(request_book, with_no_gaps_each_request_counts_once)
{
    struct load load = load_of(0.1, 3);

    run(&load, 1);
    assert_counted(&load, QUICK, 0);
    assert_counted(&load, SLOW, 0);
    cr_assert_eq(load.guessed[QUICK] + load.guessed[SLOW], 0);
    cr_assert_eq(load.running_ns, load.truth[QUICK] * QUICK_NS);
}

Test(request_book, a_route_with_its_own_connections_has_their_counts)
{
    struct load load = load_of(0, 0);

    load.callers[0].slow_share = load.callers[1].slow_share = 1;
    run(&load, 0.05);
    assert_counted(&load, QUICK, 0.001);
    assert_counted(&load, SLOW, 0.01);
    cr_assert_lt(load.guessed[SLOW], load.counted[SLOW] / 20);
}

/* Of 3,600 slow requests about 500 are seen, so 15% is over three times their error. */
Test(request_book, a_slow_request_does_not_stand_for_the_quick_ones_of_its_connection)
{
    struct load load = load_of(0.1, 0);

    run(&load, 0.1);
    assert_counted(&load, SLOW, 0.15);
    cr_assert_float_eq(load.counted[QUICK] + load.counted[SLOW],
                       load.truth[QUICK] + load.truth[SLOW], 40);
    cr_assert_gt(load.guessed[SLOW], load.counted[SLOW] / 2);
}

Test(request_book, connections_that_come_and_go_in_the_gaps_are_counted)
{
    static const unsigned lives[] = {1, 10, 100, 1000};

    for (size_t i = 0; i < G_N_ELEMENTS(lives); i++) {
        struct load load = load_of(0, lives[i]);

        run(&load, 0.05);
        assert_counted(&load, QUICK, 0.03);
    }
}

Test(request_book, single_uses_are_counted_though_traps_slow_their_callers)
{
    struct load load = load_of(0, 1);

    load.trap_ns = QUICK_NS;
    run(&load, 0.05);
    assert_counted(&load, QUICK, 0.01);
}

Test(request_book, a_lasting_connection_that_begins_in_a_gap_has_its_own_count)
{
    struct load load = load_of(0, 0);

    for (size_t place = 0; place < MAX_CALLERS; place++)
        load.callers[place].next_ns = NS_PER_S + NS_PER_MS;
    run(&load, 0.05);
    assert_counted(&load, QUICK, 0.0005);
}

Test(request_book, a_busy_route_does_not_take_the_count_of_a_rare_one_on_its_connection)
{
    struct load load = load_of(0.01, 0);

    run(&load, 0.1);
    assert_counted(&load, SLOW, 0.2);
    cr_assert_gt(load.guessed[QUICK], load.counted[QUICK] / 2);
}
