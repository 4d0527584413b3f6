#include "lifetimes.h"

#include "analysis.h"
#include "diff.h"
#include "followed.h"
#include "gc/gc.h"
#include "life_facts.h"
#include "live_history.h"

#include <allocbpf/units.h>

#define CELLS_TO_SHED 50000

struct site_life {
    struct site_key key;
    struct lifetime_row row;    /* without a name, and with nothing unfollowed */
    struct amount freed_before; /* the time that the rules keep */
    double live_squares;        /* the sum of each live sample's bytes, squared */
};

struct freed_cell {
    struct site_key key; /* its detail is when they were freed */
    uint32_t generation;
    struct amount amount;
};

struct lifetimes {
    struct recording *recording;
    GHashTable *sites; /* a set of struct site_life */
    struct sites *allocated;
    GHashTable *freed; /* a set of struct freed_cell */
    struct live_history *history;
    GHashTable *begun; /* the PIDs that have had an outcome in this segment */
    struct life_facts facts;
};

// clang-format off
const struct table_type lifetime_table = {
    "lifetime", "lifetime", "Lifetimes",
    {{"name", "Type", UNIT_TYPE, FIELD(lifetime_row, name), .leads_to = "live"},
     {"freed_count", "Freed objects", UNIT_COUNT, FIELD(lifetime_row, freed.count)},
     {"freed_bytes", "Freed bytes", UNIT_BYTES, FIELD(lifetime_row, freed.bytes)},
     {"live_count", "Live objects", UNIT_COUNT, FIELD(lifetime_row, live.count)},
     {"live_bytes", "Live bytes", UNIT_BYTES, FIELD(lifetime_row, live.bytes)},
     {"unjudged_count", "Too new to tell", UNIT_COUNT, FIELD(lifetime_row, unjudged.count)},
     {"unjudged_bytes", "Bytes too new", UNIT_BYTES, FIELD(lifetime_row, unjudged.bytes)},
     {"mean_age_ns", "Mean age at death", UNIT_NS, FIELD(lifetime_row, mean_age_ns), NO_TOTAL},
     {"unfollowed_count", "Not followed", UNIT_COUNT, FIELD(lifetime_row, unfollowed.count)},
     {"unfollowed_bytes", "Bytes not followed", UNIT_BYTES, FIELD(lifetime_row, unfollowed.bytes)},
     BOUNDS("live_count", UNIT_COUNT, lifetime_row, live_bounds.count),
     BOUNDS("live_bytes", UNIT_BYTES, lifetime_row, live_bounds.bytes)},
    .metric = "live", .weight = "live_bytes"};

static const struct table_type alive_table = {
    "live", "live", "Still alive",
    {{"type", "Type", UNIT_TYPE, FIELD(site_row, type)},
     {"stack", "Allocated at", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Objects", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(site_row, amount.bytes)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)},
     BOUNDS("count", UNIT_COUNT, site_row, bounds.count),
     BOUNDS("bytes", UNIT_BYTES, site_row, bounds.bytes)},
    .metric = "live", .has_sites = true,
    .finding = {"{bytes} of {type} from {stack} is still alive.", 8 * MIB}, .weight = "bytes", .keys = {"pid", "type", "stack"}};

static const struct table_type ages_table = {
    "ages", "ages", "Age at death",
    {{"name", "Type", UNIT_TEXT, FIELD(lifetime_row, name)},
     {"under_1ms", "< 1 ms", UNIT_COUNT, FIELD(lifetime_row, ages[0])},
     {"under_10ms", "< 10 ms", UNIT_COUNT, FIELD(lifetime_row, ages[1])},
     {"under_100ms", "< 100 ms", UNIT_COUNT, FIELD(lifetime_row, ages[2])},
     {"under_1s", "< 1 s", UNIT_COUNT, FIELD(lifetime_row, ages[3])},
     {"under_10s", "< 10 s", UNIT_COUNT, FIELD(lifetime_row, ages[4])},
     {"under_100s", "< 100 s", UNIT_COUNT, FIELD(lifetime_row, ages[5])},
     {"under_1000s", "< 1000 s", UNIT_COUNT, FIELD(lifetime_row, ages[6])},
     {"older", "Older", UNIT_COUNT, FIELD(lifetime_row, ages[7])}}};

/* For the listing alone. */
static const struct table_type age_classes_table = {.columns =
    {{"age", NULL, UNIT_TEXT, FIELD(type_row, name)},
     {"count", NULL, UNIT_COUNT, FIELD(type_row, amount.count)}}};

static const struct listing by_age = {
    "Age at the GC that freed them", &age_classes_table, {{"count", "objects"}}, .heading = "age",
    .subject = "{age}", .is_whole = true};

static const struct listing by_type = {
    NULL, &lifetime_table, {{"live_bytes", "alive"}, {"live_count", "objects"},
    {"freed_bytes", "freed"}, {"freed_count", "objects"}, {"mean_age_ns", "mean age"}},
    .heading = "type", .subject = "{name}"};

static const struct listing by_site = {
    "Still alive, by where they were allocated", &alive_table, {{"bytes", "bytes"},
    {"count", "objects"}}, .heading = "type and stack", .subject = "{type}", .lines = "stack"};

_Static_assert(AGE_CLASSES == 8, "each has a column");

const struct table_type freed_table = {
    "freed", "freed", "Freed by each GC",
    {{"pid", "PID", UNIT_PROCESS, FIELD(freed_row, pid)},
     {"generation", "Generation", UNIT_ID, FIELD(freed_row, generation)},
     {"start_ns", "GC", UNIT_MOMENT, FIELD(freed_row, start_ns)},
     {"name", "Type", UNIT_TEXT, FIELD(freed_row, name)},
     {"count", "Objects", UNIT_COUNT, FIELD(freed_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(freed_row, amount.bytes)}},
    .weight = "bytes", .is_in_order = true};

static const struct diff_type diff = {
    .title = "Live", .scaling = SCALING_NONE,
    .path = "live", .types_path = "live.types", .methods_path = "live.methods",
    .sums = {{"bytes", MEASURE_BYTES, .label = "Live"}, {"count", MEASURE_COUNT}},
    .types = compared_types, .methods = compared_methods};

static const struct metric metrics[] = {
    {.name = "live", .title = "Live bytes", .unit = "bytes", .value = MEASURE_BYTES,
     .table = "lifetime", .diff = &diff, .verb = "Still alive", .origin = "Allocated by",
     .deed = "new",
     .pprof = {"inuse_objects", "space", "inuse_space", MEASURE_BYTES}, .is_estimate = true,
     .is_level = true},
    {0}};
// clang-format on

static void init(void *state)
{
    struct lifetimes *lifetimes = state;

    lifetimes->sites = site_set_new(lifetimes->recording);
    lifetimes->allocated = sites_new(lifetimes->recording);
    lifetimes->freed = site_set_new(lifetimes->recording);
    lifetimes->history = live_history_new(lifetimes->recording);
    lifetimes->begun = arena_map(lifetimes->recording->arena, NULL);
    lifetimes->facts = life_facts_new(lifetimes->recording);
}

static void add_live(struct lifetimes *lifetimes, struct site_life *site, struct amount more,
                     uint64_t time_ns)
{
    amount_add(&site->row.live, more);
    site->live_squares += (double)more.bytes * (double)more.bytes / (double)MAX(more.samples, 1);
    live_history_add(lifetimes->history, site->key, time_ns, more, false);
}

static void remove_live(struct lifetimes *lifetimes, struct site_life *site, struct amount gone,
                        uint64_t time_ns)
{
    struct amount *live = &site->row.live;

    site->live_squares *=
        (double)saturating_span(gone.bytes, live->bytes) / (double)MAX(live->bytes, 1);
    for (int value = 0; value < MEASURE_KINDS; value++) {
        gone.values[value] = MIN(gone.values[value], live->values[value]);
        live->values[value] -= gone.values[value];
    }
    live_history_add(lifetimes->history, site->key, time_ns, gone, true);
}

/* A segment begins with all that is live, so what earlier ones said of that no longer counts. */
static void begin_process(struct lifetimes *lifetimes, const struct event *event)
{
    FOR_EACH_KEY (struct site_life, site, lifetimes->sites) {
        if (site->key.pid == event->pid && site->row.live.count)
            remove_live(lifetimes, site, site->row.live, event->time_ns);
    }
    facts_cancel(lifetimes->facts.live, event->pid, event->time_ns);
}

static void add_freed(struct lifetimes *lifetimes, struct site_life *site,
                      const struct event *event)
{
    const struct event_outcome *outcome = &event->outcome;
    struct site_key key = filter_least_key(lifetimes->recording->rules, site->key);

    key.pid = event->pid;
    key.detail = event->time_ns;

    struct freed_cell *cell = site_set_get(lifetimes->freed, key, sizeof(*cell));

    if (!cell->amount.count)
        cell->generation = MIN(outcome->generation, GENERATION_COUNT - 1);
    amount_add(&cell->amount, amount_of(&outcome->objects));
    amount_add(&site->row.freed, amount_of(&outcome->objects));
    saturating_add(&site->row.ages[age_class_of(outcome->age_ns)], outcome->objects.count);
    site->row.ages_ns += (double)outcome->age_ns * (double)outcome->objects.count;
}

static void add_outcome(struct lifetimes *lifetimes, const struct event *event)
{
    const struct recording *recording = lifetimes->recording;
    struct site_life *site =
        site_set_get(lifetimes->sites, site_key_of(recording, event), sizeof(*site));
    struct amount amount = amount_of(&event->outcome.objects);
    enum outcome outcome = event->outcome.outcome;

    if (recording->log.segment && g_hash_table_add(lifetimes->begun, GUINT_TO_POINTER(event->pid)))
        begin_process(lifetimes, event);
    if (outcome == OUTCOME_SURVIVED || outcome == OUTCOME_CARRIED)
        add_live(lifetimes, site, amount, event->time_ns);
    else if (event->outcome.was_live)
        remove_live(lifetimes, site, amount, event->time_ns);
    if (outcome == OUTCOME_FREED && recording_keeps_time(recording, event->time_ns))
        add_freed(lifetimes, site, event);
    else if (outcome == OUTCOME_FREED)
        amount_add(&site->freed_before, amount);
    else if (outcome == OUTCOME_UNCHECKED)
        amount_add(&site->row.unjudged, amount);
}

static void add_objects(struct lifetimes *lifetimes, const struct event *event)
{
    if (event->kind == EVENT_ALLOC)
        sites_add_allocation(lifetimes->allocated, event);
    else
        add_outcome(lifetimes, event);
    if (lifetimes->recording->keeps_facts)
        life_facts_add(&lifetimes->facts, lifetimes->recording, event);
}

static void consume(void *state, const struct event *event)
{
    struct lifetimes *lifetimes = state;
    const struct recording *recording = lifetimes->recording;
    uint64_t to_ns = recording->rules->to_ns;

    if (event->kind == EVENT_SETTINGS)
        g_hash_table_remove_all(lifetimes->begun);
    else if (to_ns && saturating_span(recording->start_ns, event->time_ns) >= to_ns)
        return;
    else
        add_objects(lifetimes, event);
}

static uint64_t skips(const struct recording *recording)
{
    return recording->settings.modes & MODE_LIFETIME ? 0 : KIND(EVENT_ALLOC);
}

/* The sums stay. */
static bool shed(void *state)
{
    struct lifetimes *lifetimes = state;

    if (g_hash_table_size(lifetimes->freed) < CELLS_TO_SHED)
        return false;
    g_hash_table_remove_all(lifetimes->freed);
    return true;
}

static void add_row(struct lifetime_row *sum, const struct lifetime_row *more)
{
    amount_add(&sum->freed, more->freed);
    amount_add(&sum->live, more->live);
    amount_add(&sum->unjudged, more->unjudged);
    amount_add(&sum->unfollowed, more->unfollowed);
    for (int class = 0; class < AGE_CLASSES; class ++)
        saturating_add(&sum->ages[class], more->ages[class]);
    sum->ages_ns += more->ages_ns;
    sum->mean_age_ns = (uint64_t)MIN(sum->ages_ns / (double)MAX(sum->freed.count, 1), 9e18);
}

/* Fills in `types`, and returns the sites that have live objects. */
static const struct site_tables *tabulate_sites(const struct lifetimes *lifetimes,
                                                struct report *report, GArray *types)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) followed = ROWS_OF(followed_site);

    FOR_EACH_KEY (struct site_life, life, lifetimes->sites) {
        const char *type = name_table_type(report->names, life->key.type);
        struct followed_site row = {{life->key.pid, life->key.stack, type, life->row.live},
                                    life->freed_before,
                                    .live_squares = life->live_squares};

        amount_add(&row.followed, life->row.freed);
        amount_add(&row.followed, life->row.live);
        amount_add(&row.followed, life->row.unjudged);
        if (!row.followed.count || !filter_keeps(report->filter, life->key))
            continue;
        add_row(row_named(types, indexes, type), &life->row);
        g_array_append_val(followed, row);
    }

    const struct site_tables *live =
        followed_tabulate(report, followed, lifetimes->allocated, types, indexes);

    rows_sort(types, KEY(lifetime_row, live, HEAVIEST_FIRST),
              KEY(lifetime_row, freed, HEAVIEST_FIRST), KEY(lifetime_row, name, ALPHABETICAL));
    return live;
}

static void add_freed_row(void *sum, const void *more)
{
    amount_add(&((struct freed_row *)sum)->amount, ((const struct freed_row *)more)->amount);
}

static GArray *tabulate_freed(const struct lifetimes *lifetimes, struct report *report)
{
    const GArray *collections = report_rows(report, &gc_table);
    GArray *rows = ARENA_ROWS(report->arena, freed_row);

    FOR_EACH_KEY (struct freed_cell, cell, lifetimes->freed) {
        struct site_key key = cell->key;
        const struct collection_row *by =
            collection_at(collections, key.pid, cell->generation, key.detail);
        struct freed_row row = {key.pid, cell->generation, by ? by->start_ns : key.detail,
                                name_table_type(report->names, key.type), cell->amount};

        if (filter_keeps(report->filter, key))
            g_array_append_val(rows, row);
    }
    rows_join(rows, rows_compare,
              ORDER(KEY(freed_row, start_ns, SMALLEST_FIRST), KEY(freed_row, pid, SMALLEST_FIRST),
                    KEY(freed_row, generation, SMALLEST_FIRST), KEY(freed_row, name, ALPHABETICAL)),
              add_freed_row);
    rows_sort(rows, KEY(freed_row, start_ns, SMALLEST_FIRST), KEY(freed_row, pid, SMALLEST_FIRST),
              KEY(freed_row, generation, SMALLEST_FIRST), KEY(freed_row, amount, HEAVIEST_FIRST));
    return rows;
}

static void add_line(struct report *report, const char *label, struct amount amount)
{
    report_add_line(report, label, "%s in %s%s", human_bytes((double)amount.bytes).text,
                    report->is_sampled && amount.count ? "about " : "",
                    human_counted(amount.count, "object").text);
}

static void summarize(struct report *report, const struct lifetime_row *total)
{
    add_line(report, "Freed", total->freed);
    add_line(report, "Still alive", total->live);
    if (total->unjudged.bytes)
        report_extend_line(report, "; another %s has met no GC yet",
                           human_bytes((double)total->unjudged.bytes).text);
    if (total->unfollowed.bytes)
        add_line(report, "Not followed", total->unfollowed);
    if (!report_rows(report, &gc_table)->len && !total->live.count)
        report_warn(report,
                    "no collection ran, and only one can tell what is alive. Record for longer.");
}

/* Of all types together. */
static void list_ages(struct report *report, const struct lifetime_row *total)
{
    GArray *rows = ARENA_ROWS(report->arena, type_row);
    uint64_t limit_ns = YOUNGEST_AGE_NS;

    for (int class = 0; class < AGE_CLASSES; class ++, limit_ns *= 10) {
        bool is_last = class + 1 == AGE_CLASSES;
        struct type_row row = {report_text(report, "%s %s", is_last ? "over" : "under",
                                           human_time(is_last ? limit_ns / 10 : limit_ns).text),
                               {.count = total->ages[class]}};

        if (row.amount.count)
            g_array_append_val(rows, row);
    }
    report_add_listing(report, &by_age, rows, total->freed.count);
}

static void tabulate(void *state, struct report *report)
{
    struct lifetimes *lifetimes = state;
    GArray *types = ARENA_ROWS(report->arena, lifetime_row);
    GArray *ages = ARENA_ROWS(report->arena, lifetime_row);
    const struct site_tables *live = tabulate_sites(lifetimes, report, types);
    struct lifetime_row total = {0};

    FOR_EACH_ROW (const struct lifetime_row, row, types) {
        add_row(&total, row);
        if (row->freed.count)
            g_array_append_vals(ages, row, 1);
    }
    summarize(report, &total);
    report_add_stacks(report, metrics, live);
    report_add_table(report, &lifetime_table, types);
    report_add_table(report, &alive_table, live->sites);
    report_add_table(report, &ages_table, ages);
    report_add_table(report, &freed_table, tabulate_freed(lifetimes, report));
    report_add_listing(report, &by_type, types, 0)->title =
        report->is_sampled ? "Lifetimes (estimated)" : "Lifetimes";
    report_add_listing(report, &by_site, live->sites, live->total.bytes);
    live_history_tabulate(lifetimes->history, report);
    list_ages(report, &total);
}

static void break_down(void *state, struct report *report)
{
    const struct lifetimes *lifetimes = state;

    life_facts_break_down(&lifetimes->facts, lifetimes->allocated, report);
}

const struct analysis lifetime_analysis = {
    .modes = MODE_LIFETIME,
    .subject = "lifetimes",
    .view = "Lifetimes",
    .kinds = KIND(EVENT_SETTINGS) | KIND(EVENT_ALLOC) | KIND(EVENT_OUTCOME),
    .skips = skips,
    .size = sizeof(struct lifetimes),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .shed = shed,
    .tables = {&lifetime_table, &alive_table, &ages_table, &freed_table, &history_table},
    .metrics = metrics,
};
