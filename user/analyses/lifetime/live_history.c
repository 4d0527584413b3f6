#include "live_history.h"

#include <allocbpf/units.h>

#define MAX_LIVE_STEPS 128
#define LISTED_TYPES 5
#define LISTED_STEPS 5

/* The change in each step, modulo 2^64. */
struct changes {
    struct site_key key;
    uint64_t bytes[MAX_LIVE_STEPS], counts[MAX_LIVE_STEPS];
};

struct live_history {
    const struct recording *recording;
    uint64_t step_ns;
    GHashTable *set; /* of struct changes */
};

/* One type's live objects at the end of each step. */
struct live_series {
    const char *name;
    uint64_t most_bytes;
    uint64_t bytes[MAX_LIVE_STEPS], counts[MAX_LIVE_STEPS];
};

/* The steps begin where the time that the rules keep does. */
struct live_steps {
    GArray *series; /* struct live_series, the highest peak first */
    uint64_t step_ns;
    size_t count;
};

/* A type has one for each step that changes it. */
struct history_row {
    uint64_t time_ns;
    const char *name;
    uint64_t count, bytes;
};

// clang-format off
const struct table_type history_table = {
    "history", "history", "Live over time",
    {{"time_ns", "Time", UNIT_MOMENT, FIELD(history_row, time_ns)},
     {"name", "Type", UNIT_TEXT, FIELD(history_row, name)},
     {"count", "Objects", UNIT_COUNT, FIELD(history_row, count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(history_row, bytes)}}};
// clang-format on

struct live_history *live_history_new(const struct recording *recording)
{
    struct live_history history = {recording, NS_PER_S / MAX_LIVE_STEPS, site_set_new(recording)};

    return ARENA_COPY(recording->arena, history);
}

static void join_pairs(uint64_t steps[static MAX_LIVE_STEPS])
{
    for (size_t step = 0; step < MAX_LIVE_STEPS; step++)
        steps[step] = 2 * step < MAX_LIVE_STEPS ? steps[2 * step] + steps[2 * step + 1] : 0;
}

static size_t step_at(struct live_history *history, uint64_t time_ns)
{
    const struct recording *recording = history->recording;
    uint64_t offset_ns = saturating_span(recording_kept_from_ns(recording),
                                         MIN(time_ns, recording_kept_to_ns(recording)));

    for (; offset_ns / history->step_ns >= MAX_LIVE_STEPS; history->step_ns *= 2) {
        FOR_EACH_KEY (struct changes, changes, history->set) {
            join_pairs(changes->bytes);
            join_pairs(changes->counts);
        }
    }
    return offset_ns / history->step_ns;
}

void live_history_add(struct live_history *history, struct site_key key, uint64_t time_ns,
                      struct amount amount, bool is_removal)
{
    size_t step = step_at(history, time_ns);
    struct changes *changes = site_set_get(
        history->set, filter_least_key(history->recording->rules, key), sizeof(*changes));

    changes->bytes[step] += is_removal ? -amount.bytes : amount.bytes;
    changes->counts[step] += is_removal ? -amount.count : amount.count;
}

/* In a damaged log, more can be gone than has come. */
static void sum_up(uint64_t steps[static MAX_LIVE_STEPS])
{
    uint64_t sum = 0;

    for (size_t step = 0; step < MAX_LIVE_STEPS; step++) {
        sum += steps[step];
        steps[step] = sum > INT64_MAX ? 0 : sum;
    }
}

static GArray *tabulate_series(const struct live_history *history, struct report *report,
                               size_t step_count)
{
    GArray *all = ARENA_ROWS(report->arena, live_series);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);

    FOR_EACH_KEY (struct changes, changes, history->set) {
        if (!filter_keeps(report->filter, changes->key))
            continue;

        struct live_series *series =
            row_named(all, indexes, name_table_type(report->names, changes->key.type));

        for (size_t step = 0; step < MAX_LIVE_STEPS; step++) {
            series->bytes[step] += changes->bytes[step];
            series->counts[step] += changes->counts[step];
        }
    }
    FOR_EACH_ROW (struct live_series, series, all) {
        sum_up(series->bytes);
        sum_up(series->counts);
        for (size_t step = 0; step < step_count; step++)
            series->most_bytes = MAX(series->most_bytes, series->bytes[step]);
    }
    rows_sort(all, KEY(live_series, most_bytes, LARGEST_FIRST),
              KEY(live_series, name, ALPHABETICAL));
    return all;
}

static uint64_t end_of(const struct report *report, const struct live_steps *steps, size_t step)
{
    return report->start_ns + MIN((step + 1) * steps->step_ns, report->duration_ns);
}

/* With a column for the step that ends each fifth of the time. */
static void list(struct report *report, const struct live_steps *steps)
{
    struct table_type *type = ARENA_NEW(report->arena, table_type);
    struct listing listing = {"Alive over time", type, .heading = "type", .subject = "{name}",
                              .most_rows = LISTED_TYPES};

    type->columns[LISTED_STEPS] =
        (struct table_column){"name", NULL, UNIT_TEXT, FIELD(live_series, name)};
    for (size_t i = 0; i < LISTED_STEPS; i++) {
        size_t step = ((i + 1) * steps->count - 1) / LISTED_STEPS;
        const char *time = report_text(
            report, "%s", human_time(report_elapsed_ns(report, end_of(report, steps, step))).text);

        type->columns[i] = (struct table_column){report_text(report, "%zu", i), NULL, UNIT_BYTES,
                                                 FIELD(live_series, bytes[0])};
        type->columns[i].offset += step * sizeof(uint64_t);
        listing.figures[i] = (struct listed){type->columns[i].key, time};
    }
    report_add_listing(report, &listing, steps->series, 0);
}

void live_history_tabulate(struct live_history *history, struct report *report)
{
    struct live_steps *steps = ARENA_NEW(report->arena, live_steps);
    GArray *rows = ARENA_ROWS(report->arena, history_row);

    steps->count = step_at(history, UINT64_MAX) + 1;
    steps->step_ns = history->step_ns;
    steps->series = tabulate_series(history, report, steps->count);
    for (size_t step = 0; step < steps->count; step++) {
        FOR_EACH_ROW (const struct live_series, series, steps->series) {
            struct history_row row = {end_of(report, steps, step), series->name,
                                      series->counts[step], series->bytes[step]};

            if (row.bytes != (step ? series->bytes[step - 1] : 0))
                g_array_append_val(rows, row);
        }
    }
    report_add_table(report, &history_table, rows);
    list(report, steps);
}
