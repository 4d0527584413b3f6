#include "activity.h"

#include <allocbpf/units.h>

#define LEAST_STEP_OF_ESTIMATES_NS (16 * NS_PER_MS) /* finer ones would only cost time */

struct round {
    uint64_t start_ns;
    GHashTable *cells; /* a set of struct site, without steps */
};

struct activity {
    struct recording *recording;
    uint64_t step_ns;
    struct sites *cells; /* the detail of each is its step */

    /* An estimate stands for the whole round between two flushes, and is spread over it. A recorder
     * that is behind has samples from before its last flush, so a round ends where the next is
     * found to begin. */
    bool has_estimates;
    struct round last_round, round;
};

static void init(void *state)
{
    struct activity *activity = state;

    activity->step_ns = NS_PER_MS;
    activity->cells = sites_new(activity->recording);
    activity->last_round.cells = site_set_new(activity->recording);
    activity->round.cells = site_set_new(activity->recording);
}

static void add(struct activity *activity, struct site_key key, uint64_t step, struct amount amount)
{
    key.detail = step;
    sites_add(activity->cells, key, amount);
}

static void double_steps(struct activity *activity)
{
    struct sites *old = activity->cells;

    activity->cells = sites_new(activity->recording);
    activity->step_ns *= 2;
    FOR_EACH_KEY (struct site, cell, old->set)
        add(activity, cell->key, cell->key.detail / 2, cell->amount);
    g_hash_table_remove_all(old->set); /* the steps double at most 64 times */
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

/* The parts add up to the whole. */
static void spread(struct activity *activity, const struct site *whole, uint64_t from_ns,
                   uint64_t to_ns)
{
    struct amount given = {0};

    for (uint64_t step = from_ns / activity->step_ns; step <= to_ns / activity->step_ns; step++) {
        uint64_t part_ns = MIN((step + 1) * activity->step_ns, to_ns) - from_ns;
        struct amount due = {.bytes = part_of(whole->amount.bytes, part_ns, to_ns - from_ns),
                             .count = part_of(whole->amount.count, part_ns, to_ns - from_ns)};

        add(activity, whole->key, step,
            (struct amount){.bytes = due.bytes - given.bytes, .count = due.count - given.count});
        given = due;
    }
}

static void begin_round(struct activity *activity, uint64_t time_ns)
{
    struct round last = activity->last_round;
    uint64_t to_ns = reach(activity, activity->round.start_ns);
    uint64_t from_ns = reach(activity, MIN(last.start_ns, activity->round.start_ns));

    FOR_EACH_KEY (struct site, cell, last.cells)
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

static void add_event(struct activity *activity, struct event event)
{
    struct recording *recording = activity->recording;
    struct amount amount =
        event.kind == EVENT_ALLOC ? amount_of(&event.alloc) : (struct amount){.count = 1};

    if (event.kind == EVENT_CPU)
        event.tid = threads_naming_of(recording->threads, &event);

    struct site_key key = filter_least_key(recording->rules, site_key_of(recording, &event));

    if (event.kind == EVENT_ALLOC && activity->has_estimates) {
        struct site *cell = site_set_get(activity->round.cells, key, sizeof(*cell));

        activity->round.start_ns = MIN(activity->round.start_ns, event.time_ns);
        amount_add(&cell->amount, amount);
        while (activity->step_ns < LEAST_STEP_OF_ESTIMATES_NS)
            double_steps(activity);
        return;
    }

    uint64_t offset_ns = reach(activity, event.time_ns);

    add(activity, key, offset_ns / activity->step_ns, amount);
}

static uint64_t skips(const struct recording *recording)
{
    return recording->follows_activity ? 0 : UINT64_MAX;
}

static void consume(void *state, const struct event *event)
{
    struct activity *activity = state;

    if (event->kind == EVENT_PROGRESS) {
        begin_round(activity, event->time_ns);
    } else if (event->kind == EVENT_SETTINGS) {
        end_rounds(activity);
        activity->round.start_ns = event->time_ns;
        activity->has_estimates = !(event->settings.modes & MODE_EXACT);
    } else if (recording_keeps_time(activity->recording, event->time_ns)) {
        add_event(activity, *event);
    }
}

static struct activity_series *series_of(struct activity_table *table, const char *type)
{
    struct activity_series *series = table->series;

    while (series < table->series + ACTIVITY_TYPES && series->name != type)
        series++;
    return series;
}

static void tabulate(void *state, struct report *report)
{
    struct activity *activity = state;

    if (!activity->recording->follows_activity)
        return;

    const GArray *types = report_sites(report, "bytes")->types;
    struct activity_table *table = ARENA_NEW(report->arena, activity_table);
    uint64_t length_ns = reach(activity, activity->recording->end_ns);

    end_rounds(activity);
    table->step_ns = activity->step_ns;
    table->step_count = length_ns / activity->step_ns + 1;
    table->series_count = MIN(types->len, ACTIVITY_TYPES + 1);
    for (guint i = 0; i < table->series_count; i++)
        table->series[i].name =
            i < ACTIVITY_TYPES ? g_array_index(types, struct type_row, i).name : NAME_OTHER_TYPES;
    FOR_EACH_KEY (struct site, cell, activity->cells->set) {
        struct site_key key = cell->key;

        if (!filter_keeps(report->filter, key))
            continue;
        if (key.type == NO_TYPE)
            saturating_add(&table->cpu_samples[key.detail], cell->amount.count);
        else
            amount_add(
                &series_of(table, name_table_type(report->names, key.type))->steps[key.detail],
                cell->amount);
    }
    g_hash_table_insert(report->details, (void *)&activity_analysis, table);
}

const struct analysis activity_analysis = {
    .kinds = KIND(EVENT_SETTINGS) | KIND(EVENT_PROGRESS) | KIND(EVENT_ALLOC) | KIND(EVENT_CPU),
    .skips = skips,
    .size = sizeof(struct activity),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
};
