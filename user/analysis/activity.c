#include "activity.h"

#include "saturate.h"

#include <allocbpf/units.h>

#define LEAST_STEP_OF_ESTIMATES_NS (16 * NS_PER_MS) /* finer ones would only cost time */

struct cell {
    struct site_key key;
    uint32_t step;
    struct amount amount;
};

struct round {
    uint64_t start_ns;
    GHashTable *cells; /* a set, without steps */
};

struct activity {
    const struct recording *recording;
    uint64_t step_ns;
    GHashTable *cells; /* a set */

    /* An estimate stands for the whole round between two flushes, and is spread over it. A recorder
     * that is behind has samples from before its last flush, so a round ends where the next is
     * found to begin. */
    bool has_estimates;
    struct round last_round, round;
};

static guint hash_cell(const void *pointer)
{
    const struct cell *cell = pointer;

    return site_key_hash(&cell->key) + cell->step * 0x27d4eb2fU;
}

static gboolean cells_equal(const void *left, const void *right)
{
    const struct cell *a = left, *b = right;

    return a->step == b->step && site_keys_equal(&a->key, &b->key);
}

static GHashTable *new_cells(void)
{
    return g_hash_table_new_full(hash_cell, cells_equal, g_free, NULL);
}

struct activity *activity_new(const struct recording *recording)
{
    struct activity activity = {recording, NS_PER_MS, new_cells(), .last_round.cells = new_cells(),
                                .round.cells = new_cells()};

    return g_memdup2(&activity, sizeof(activity));
}

void activity_free(struct activity *activity)
{
    if (!activity)
        return;
    g_hash_table_unref(activity->round.cells);
    g_hash_table_unref(activity->last_round.cells);
    g_hash_table_unref(activity->cells);
    g_free(activity);
}

static void add(GHashTable *cells, const struct cell *more)
{
    struct cell *cell = g_hash_table_lookup(cells, more);

    if (cell)
        amount_add(&cell->amount, more->amount);
    else
        g_hash_table_add(cells, g_memdup2(more, sizeof(*more)));
}

static void double_steps(struct activity *activity)
{
    g_autoptr(GHashTable) old = activity->cells;
    GHashTableIter iterator;

    activity->cells = new_cells();
    activity->step_ns *= 2;
    g_hash_table_iter_init(&iterator, old);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);)
        add(activity->cells, &(struct cell){cell->key, cell->step / 2, cell->amount});
}

/* The time from the table's beginning, which has a step once this returns. */
static uint64_t reach(struct activity *activity, uint64_t time_ns)
{
    const struct recording *recording = activity->recording;
    uint64_t offset_ns = saturating_span(recording_kept_from_ns(recording),
                                         MIN(time_ns, recording_kept_to_ns(recording)));

    while (offset_ns / activity->step_ns >= MAX_ACTIVITY_STEPS)
        double_steps(activity);
    return offset_ns;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return !whole ? amount : (uint64_t)((unsigned __int128)amount * part / whole);
}

/* The parts add up to the whole. */
static void spread(struct activity *activity, const struct cell *whole, uint64_t from_ns,
                   uint64_t to_ns)
{
    struct amount given = {0};

    for (uint64_t step = from_ns / activity->step_ns; step <= to_ns / activity->step_ns; step++) {
        uint64_t part_ns = MIN((step + 1) * activity->step_ns, to_ns) - from_ns;
        struct amount due = {part_of(whole->amount.bytes, part_ns, to_ns - from_ns),
                             part_of(whole->amount.count, part_ns, to_ns - from_ns)};

        add(activity->cells, &(struct cell){whole->key,
                                            (uint32_t)step,
                                            {due.bytes - given.bytes, due.count - given.count}});
        given = due;
    }
}

static void begin_round(struct activity *activity, uint64_t time_ns)
{
    struct round last = activity->last_round;
    uint64_t to_ns = reach(activity, activity->round.start_ns);
    uint64_t from_ns = reach(activity, MIN(last.start_ns, activity->round.start_ns));
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, last.cells);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);)
        spread(activity, cell, from_ns, to_ns);
    g_hash_table_remove_all(last.cells);
    activity->last_round = activity->round;
    activity->round = (struct round){time_ns, last.cells};
}

static void end_rounds(struct activity *activity)
{
    if (g_hash_table_size(activity->round.cells))
        begin_round(activity, activity->recording->end_ns);
    begin_round(activity, activity->recording->end_ns);
}

static void add_event(struct activity *activity, const struct event *event)
{
    const struct rules *rules = activity->recording->rules;
    struct cell cell = {sieve_least_key(rules, sieve_key_of(rules, event)), .amount.count = 1};

    if (event->kind == EVENT_ALLOC)
        cell.amount = (struct amount){event->alloc.bytes, event->alloc.count};
    if (event->kind == EVENT_ALLOC && activity->has_estimates) {
        activity->round.start_ns = MIN(activity->round.start_ns, event->time_ns);
        add(activity->round.cells, &cell);
        while (activity->step_ns < LEAST_STEP_OF_ESTIMATES_NS)
            double_steps(activity);
        return;
    }

    uint64_t offset_ns = reach(activity, event->time_ns);

    cell.step = (uint32_t)(offset_ns / activity->step_ns);
    add(activity->cells, &cell);
}

void activity_consume(struct activity *activity, const struct event *event)
{
    if (event->kind == EVENT_ALLOC || event->kind == EVENT_CPU) {
        add_event(activity, event);
    } else if (event->kind == EVENT_PROGRESS) {
        begin_round(activity, event->time_ns);
    } else if (event->kind == EVENT_SETTINGS) {
        end_rounds(activity);
        activity->round.start_ns = event->time_ns;
        activity->has_estimates = !(event->settings.modes & MODE_EXACT);
    }
}

static struct activity_series *series_of(struct activity_table *table, const char *type)
{
    struct activity_series *series = table->series;

    while (series->name && series->name != type)
        series++;
    return series;
}

struct activity_table *activity_tabulate(struct activity *activity, const struct name_table *names,
                                         const GArray *types, struct sieve *sieve)
{
    struct activity_table *table = g_new0(struct activity_table, 1);
    uint64_t length_ns = reach(activity, activity->recording->end_ns);
    GHashTableIter iterator;

    end_rounds(activity);
    table->step_ns = activity->step_ns;
    table->step_count = length_ns / activity->step_ns + 1;
    table->series_count = MIN(types->len, ACTIVITY_TYPES + 1);
    for (guint i = 0; i < MIN(types->len, ACTIVITY_TYPES); i++)
        table->series[i].name = g_array_index(types, struct type_row, i).name;
    g_hash_table_iter_init(&iterator, activity->cells);
    for (struct cell *cell; g_hash_table_iter_next(&iterator, (void **)&cell, NULL);) {
        if (!sieve_keeps(sieve, cell->key))
            continue;
        if (cell->key.type == NO_TYPE)
            saturating_add(&table->cpu_samples[cell->step], cell->amount.count);
        else
            amount_add(&series_of(table, name_table_type(names, cell->key.type))->steps[cell->step],
                       cell->amount);
    }
    return table;
}
