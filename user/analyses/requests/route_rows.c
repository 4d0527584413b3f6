#include "route_rows.h"

#include "site_bounds.h"

#include <allocbpf/units.h>
#include <math.h>

#define NOTABLE_PERCENT 1
#define FEW_SAMPLES 20

// clang-format off
#define PART(key, part) {"time_ns." key, "", UNIT_NS, FIELD(route_row, time_ns[part])}

const struct table_type requests_table = {
    "requests", "requests", "Routes",
    {{"route", "Route", UNIT_WORD, FIELD(route_row, route)},
     {"count", "Requests", UNIT_COUNT, FIELD(route_row, count)},
     {"p50_ns", "p50", UNIT_NS, FIELD(route_row, p50_ns), NO_TOTAL},
     {"p99_ns", "p99", UNIT_NS, FIELD(route_row, p99_ns), NO_TOTAL},
     {"max_ns", "Longest", UNIT_NS, FIELD(route_row, max_ns), NO_TOTAL},
     {"cpu_ns_per_request", "CPU each", UNIT_NS, FIELD(route_row, each.cpu_ns), NO_TOTAL},
     {"bytes_per_request", "Bytes each", UNIT_BYTES, FIELD(route_row, each.bytes), MODE_ALLOC,
      NO_TOTAL},
     {"objects_per_request", "Objects each", UNIT_COUNT, FIELD(route_row, each.count), MODE_ALLOC,
      NO_TOTAL},
     {"alloc_bytes", "Bytes", UNIT_BYTES, FIELD(route_row, alloc.bytes), MODE_ALLOC,
      .is_always_in_json = true},
     {"alloc_count", "", UNIT_COUNT, FIELD(route_row, alloc.count)},
     {"alloc_bytes_before_routing", "", UNIT_BYTES, FIELD(route_row, shared_bytes)},
     {"cpu_samples", "CPU samples", UNIT_COUNT, FIELD(route_row, cpu_samples), MODE_CPU,
      .is_always_in_json = true},
     {"cpu_ns", "", UNIT_NS, FIELD(route_row, cpu_ns)},
     {"seen", "", UNIT_COUNT, FIELD(route_row, seen)},
     {"total_ns", "Time in all", UNIT_NS, FIELD(route_row, total_ns)},
     PART("running", PART_RUNNING), PART("gc", PART_GC), PART("lock", PART_LOCK),
     PART("blocked", PART_BLOCKED), PART("queued", PART_QUEUED), PART("awaiting", PART_AWAITING),
     {"unknown_ns", "", UNIT_NS, FIELD(route_row, time_ns[PART_UNKNOWN])},
     {"time_samples", "", UNIT_COUNT, FIELD(route_row, time_samples)},
     BOUNDS("count", UNIT_COUNT, route_row, count_bounds.count),
     BOUNDS("alloc_bytes", UNIT_BYTES, route_row, alloc_bounds.bytes),
     BOUNDS("alloc_count", UNIT_COUNT, route_row, alloc_bounds.count),
     BOUNDS("bytes_per_request", UNIT_BYTES, route_row, each_bounds.bytes),
     BOUNDS("objects_per_request", UNIT_COUNT, route_row, each_bounds.count),
     {"division", NULL, UNIT_TEXT, FIELD(route_row, division)}},
    .is_in_diff = true, .cases = "route", .is_foremost = true,
    .finding = {"{route} takes {share} of the time of all requests. It had {count}, with a p99 "
                "of {p99_ns}.",
                100 * NS_PER_MS, true}, .weight = "total_ns"};

const struct table_type latency_table = {
    "latency", NULL, "The mean request's time",
    {{"route", "Route", UNIT_WORD, FIELD(route_row, route)},
     {"mean_ns", "In all", UNIT_NS, FIELD(route_row, each.ns)},
     {"running_ns", "Running", UNIT_NS, FIELD(route_row, each_ns[PART_RUNNING])},
     {"gc_ns", "GC", UNIT_NS, FIELD(route_row, each_ns[PART_GC])},
     {"lock_ns", "Lock", UNIT_NS, FIELD(route_row, each_ns[PART_LOCK])},
     {"blocked_ns", "Blocked", UNIT_NS, FIELD(route_row, each_ns[PART_BLOCKED])},
     {"queued_ns", "Queued", UNIT_NS, FIELD(route_row, each_ns[PART_QUEUED])},
     {"awaiting_ns", "Awaiting", UNIT_NS, FIELD(route_row, each_ns[PART_AWAITING])},
     {"unknown_ns", "Unknown", UNIT_NS, FIELD(route_row, each_ns[PART_UNKNOWN])},
     {"samples", "Samples", UNIT_COUNT, FIELD(route_row, time_samples)}},
    .is_foremost = true};

static const struct listing by_latency = {
    "Latency by route, the most time in all first", &requests_table, {{"count", "requests"},
    {"p50_ns", "p50"}, {"p99_ns", "p99"}, {"max_ns", "longest"}},
    .names = {{"route", "route"}, {"division", "how the time divides"}},
    .counts_rest = true};

static const struct listing by_bytes = {
    "Cost by route", &requests_table, {{"alloc_bytes", "bytes"},
    {"bytes_per_request", "bytes each", true, .has_error = true},
    {"objects_per_request", "objects each", true},
    {"cpu_ns_per_request", "CPU each"}}, .heading = "route", .subject = "{route}",
    .is_ranked = true};

static const struct listing by_cpu = {
    "CPU by route", &requests_table, {{"cpu_ns", "CPU"}, {"cpu_ns_per_request", "CPU each"}},
    .heading = "route", .subject = "{route}", .is_ranked = true};
// clang-format on

struct builder {
    const struct requests *requests;
    struct report *report;
    GArray *rows;
    GHashTable *indexes;
    uint64_t count; /* these two are of all routes, whatever the filter keeps */
    struct guesses guesses;
};

static void add_guesses(struct guesses *sum, const struct guesses *more)
{
    for (unsigned i = 0; i < GUESS_GROUPS; i++)
        sum->groups[i] += more->groups[i];
    sum->count += more->count;
    sum->seen += more->seen;
    sum->variance += more->variance;
}

static struct route_row *row_of(const struct builder *builder, struct site_key key)
{
    return row_named(builder->rows, builder->indexes, route_name(builder->report->recording, key));
}

/* No filter for types, methods or threads changes the number of requests or their time. */
static void add_requests(struct builder *builder)
{
    struct filter *filter = builder->report->filter;

    FOR_EACH_KEY (struct route, route, builder->requests->routes) {
        saturating_add(&builder->count, route->count);
        add_guesses(&builder->guesses, &route->guesses);
        if (!filter_keeps_route(filter, route->key))
            continue;

        struct route_row *row = row_of(builder, route->key);

        saturating_add(&row->seen, route->seen);
        saturating_add(&row->count, route->count);
        saturating_add(&row->total_ns, route->total_ns);
        add_guesses(&row->guesses, &route->guesses);
        row->max_ns = MAX(row->max_ns, route_longest_ns(route));
    }
    FOR_EACH_KEY (struct site, site, builder->requests->times->set) {
        if (!filter_keeps_route(filter, site->key))
            continue;

        struct route_row *row = row_of(builder, site->key);

        saturating_add(&row->time_ns[site->key.detail], site->amount.ns);
        saturating_add(&row->sampled_ns, site->amount.ns);
        saturating_add(&row->time_samples, site->amount.count);
    }
}

static void add_costs(const struct builder *builder)
{
    const struct report *report = builder->report;

    FOR_EACH_KEY (struct site, site, builder->requests->allocations->set) {
        if (!filter_keeps(report->filter, site->key))
            continue;

        /* Bytes that were only counted may be any route's. */
        bool is_unknown =
            site->doubt && !site_key_route(report->recording, site->key) &&
            !strcmp(name_table_innermost(report->recording->names, site->key.stack), NAME_UNKNOWN);
        struct route_row *row = is_unknown
                                    ? row_named(builder->rows, builder->indexes, NAME_UNKNOWN)
                                    : row_of(builder, site->key);

        amount_add(&row->alloc, site->amount);
        if (site->doubt)
            doubt_add(&row->doubt, site->doubt, 1);
    }
    FOR_EACH_KEY (struct site, site, builder->requests->cpu->set)
        if (filter_keeps(report->filter, site->key))
            saturating_add(&row_of(builder, site->key)->cpu_samples, site->amount.count);
}

/* Each request runs the same code before it has a route, and so gets an equal part of that. */
static void share_costs_before_routing(const struct builder *builder)
{
    if (!builder->count || !g_hash_table_contains(builder->indexes, NAME_BEFORE_ROUTING))
        return;

    struct route_row *early = row_named(builder->rows, builder->indexes, NAME_BEFORE_ROUTING);
    const struct route_row all = *early;
    uint64_t count = 0;

    FOR_EACH_ROW (struct route_row, row, builder->rows) {
        if (row == early)
            continue;

        /* Scaling the running sum loses nothing to rounding. */
        uint64_t before = count;

        count = at_most(count + row->count, builder->count);

        struct amount share = {.bytes = part_of(all.alloc.bytes, count, builder->count) -
                                        part_of(all.alloc.bytes, before, builder->count),
                               .count = part_of(all.alloc.count, count, builder->count) -
                                        part_of(all.alloc.count, before, builder->count)};

        amount_add(&row->alloc, share);
        doubt_add(&row->doubt, &all.doubt, (double)row->count / (double)builder->count);
        row->shared_bytes = share.bytes;
        early->alloc.bytes -= share.bytes;
        early->alloc.count -= share.count;
    }
    early->doubt = (struct doubt){0};
    doubt_add(&early->doubt, &all.doubt, 1 - (double)count / (double)builder->count);
}

struct latency_class {
    const char *route;
    uint64_t number;
    struct amount amount;
};

/* Whether the request of that rank, in hundredths, is among the `more` after the first `before`. */
static bool has_rank(const struct route_row *row, uint64_t before, uint64_t more, unsigned rank)
{
    uint64_t place = row->count - part_of(row->count, 100 - rank, 100);

    return before < place && more >= place - before;
}

/* A percentile is the mean of its class. */
static void add_percentiles(const struct builder *builder)
{
    g_autoptr(GArray) classes = ROWS_OF(latency_class);
    const char *last_route = NULL;
    uint64_t before = 0;

    FOR_EACH_KEY (struct site, site, builder->requests->latencies->set) {
        struct latency_class class = {route_name(builder->report->recording, site->key),
                                      site->key.detail, site->amount};

        if (filter_keeps_route(builder->report->filter, site->key))
            g_array_append_val(classes, class);
    }
    rows_sort(classes, KEY(latency_class, route, ALPHABETICAL),
              KEY(latency_class, number, SMALLEST_FIRST),
              KEY(latency_class, amount, HEAVIEST_FIRST));
    FOR_EACH_ROW (const struct latency_class, class, classes) {
        struct route_row *row = row_named(builder->rows, builder->indexes, class->route);
        uint64_t mean_ns = class->amount.ns / class->amount.count;

        before = class->route == last_route ? before : 0;
        last_route = class->route;
        if (has_rank(row, before, class->amount.count, 50))
            row->p50_ns = mean_ns;
        if (has_rank(row, before, class->amount.count, 99))
            row->p99_ns = mean_ns;
        saturating_add(&before, class->amount.count);
    }
}

uint64_t route_scale_ns(const struct route_row *row, uint64_t sampled_ns)
{
    return row->sampled_ns ? part_of(row->total_ns, sampled_ns, row->sampled_ns) : 0;
}

static void divide_time(struct route_row *row)
{
    uint64_t sampled_ns = 0, scaled_ns = 0;

    /* Requests that are still in flight have time, and no latency yet. */
    if (!row->count)
        row->total_ns = row->sampled_ns;
    /* Scaling the running sum loses nothing to rounding. */
    for (int part = 0; part < PART_COUNT; part++) {
        saturating_add(&sampled_ns, row->time_ns[part]);
        row->time_ns[part] = route_scale_ns(row, sampled_ns) - scaled_ns;
        scaled_ns += row->time_ns[part];
    }
    row->time_ns[PART_UNKNOWN] += row->total_ns - scaled_ns;
}

/* "awaiting 96%, running 4%". */
static const char *division_of(const struct report *report, const struct route_row *row)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t left_ns[PART_COUNT];

    if (!row->sampled_ns)
        return "not sampled";
    memcpy(left_ns, row->time_ns, sizeof(left_ns));
    for (;;) {
        enum request_part most = PART_UNKNOWN;

        for (enum request_part part = 0; part < PART_COUNT; part++)
            most = left_ns[part] > left_ns[most] ? part : most;
        if (percent_of(left_ns[most], row->total_ns) < NOTABLE_PERCENT)
            break;
        g_string_append_printf(text, "%s%s %.0f%%", text->len ? ", " : "", part_name(most),
                               percent_of(left_ns[most], row->total_ns));
        left_ns[most] = 0;
    }
    if (row->time_samples < FEW_SAMPLES)
        g_string_append_printf(text, " (%s)", human_counted(row->time_samples, "sample").text);
    return report_text(report, "%s", text->str);
}

/* Guesses share out a total that was counted, so what one route gains the others lose. */
static double count_variance(const struct builder *builder, const struct route_row *row)
{
    const struct guesses *all = &builder->guesses, *own = &row->guesses;
    double share = own->count / MAX(all->count, 1), groups = 0, squares = 0;

    for (unsigned i = 0; i < GUESS_GROUPS; i++) {
        groups += all->groups[i] > 0;
        squares += pow(own->groups[i] - share * all->groups[i], 2);
    }

    double unseen = MAX(1 - all->seen / MAX(all->count, 1), 0);
    double of_bursts = unseen * squares * groups / MAX(groups - 1, 1);
    double of_chance = (1 - share) * (1 - share) * own->variance +
                       share * share * MAX(all->variance - own->variance, 0);

    return MAX(of_bursts, of_chance);
}

/* A route that no interval happened to see may still have as many requests as would have been seen
 * three times. One with connections of its own has their counts. */
static struct bounds bound_count(const struct builder *builder, const struct route_row *row)
{
    const struct guesses *all = &builder->guesses, *own = &row->guesses;
    struct bounds bounds = bounds_of_count(row->count, count_variance(builder, row));
    bool has_own_counts = (double)row->count - own->count > (double)row->seen - own->seen;

    if (row->seen && all->seen && !has_own_counts)
        bounds.count_high =
            MAX(bounds.count_high, bound_at(row->count, 3 * (all->count / all->seen - 1)));
    return bounds;
}

/* A bound of a sum for one request. The sum's error and the count's are independent. */
static uint64_t bound_each(const struct route_row *row, uint64_t sum, uint64_t bound, bool is_high)
{
    uint64_t count = is_high ? MAX(row->count_bounds.count_low, 1) : row->count_bounds.count_high;
    uint64_t each = per_request(row, sum);

    if (!row->count || count == row->count)
        return per_request(row, bound);

    double change = hypot(((double)bound - (double)sum) / (double)row->count,
                          (double)sum / (double)count - (double)each);

    return bound_at(each, is_high ? change : -change);
}

static void finish(const struct builder *builder, struct route_row *row,
                   const struct remainder *remainder)
{
    const struct report *report = builder->report;
    struct bounds all = bounds_named(row->route, row->alloc, &row->doubt, remainder);

    divide_time(row);
    row->division = division_of(report, row);
    row->cpu_ns =
        report->modes & MODE_CPU
            ? saturating_product(row->cpu_samples, recording_cpu_period_ns(report->recording))
            : row->time_ns[PART_RUNNING];
    row->alloc_bounds = all;
    row->count_bounds = bound_count(builder, row);
    row->each = (struct amount){.bytes = per_request(row, row->alloc.bytes),
                                .count = per_request(row, row->alloc.count),
                                .ns = per_request(row, row->total_ns),
                                .cpu_ns = per_request(row, row->cpu_ns)};
    row->each_bounds = (struct bounds){bound_each(row, row->alloc.bytes, all.bytes_low, false),
                                       bound_each(row, row->alloc.bytes, all.bytes_high, true),
                                       bound_each(row, row->alloc.count, all.count_low, false),
                                       bound_each(row, row->alloc.count, all.count_high, true)};
    for (int part = 0; part < PART_COUNT; part++)
        row->each_ns[part] = per_request(row, row->time_ns[part]);
}

static void summarize(struct report *report, const GArray *rows)
{
    uint64_t count = 0, seen = 0, routes = 0;

    FOR_EACH_ROW (const struct route_row, row, rows) {
        routes += row->seen > 0;
        saturating_add(&count, row->count);
        saturating_add(&seen, row->seen);
    }
    report_add_figure(report, "request_totals.count", UNIT_COUNT, count);
    report_add_figure(report, "request_totals.seen", UNIT_COUNT, seen);
    if (!seen) {
        report_add_line(report, "Requests", "%s",
                        rows->len ? "none was seen from its start, so only their work is shown"
                                  : "none");
        return;
    }
    report_add_line(report, "Requests", "%s on %s", human_count(count).text,
                    human_counted(routes, "route").text);
    if (report->duration_ns)
        report_extend_line(report, ", %.1f/s",
                           (double)count * (double)NS_PER_S / (double)report->duration_ns);
    if (seen >= count)
        report_extend_line(report, "; all were seen");
    else
        report_extend_line(report, "; %s (%.3g%%) were seen, and stand for the rest",
                           human_count(seen).text, percent_of(seen, count));
}

static void list_costs(struct report *report, const GArray *rows)
{
    uint64_t bytes = 0, cpu_ns = 0, shared_each = 0;

    FOR_EACH_ROW (const struct route_row, row, rows) {
        saturating_add(&bytes, row->alloc.bytes);
        saturating_add(&cpu_ns, row->cpu_ns);
        shared_each = MAX(shared_each, per_request(row, row->shared_bytes));
    }

    struct listing *first =
        report_add_listing(report, bytes ? &by_bytes : &by_cpu, rows, bytes ? bytes : cpu_ns);

    if (shared_each)
        first->title = report_text(report, "%s, with %s each from before routing", first->title,
                                   human_bytes((double)shared_each).text);
    if (!(report->modes & MODE_CPU))
        first->title =
            report_text(report, "%s (without --stat, CPU is the time spent running)", first->title);
    else if (bytes)
        report_add_listing(report, &by_cpu, rows, cpu_ns);
}

const GArray *route_rows_tabulate(const struct requests *requests, struct report *report)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    struct builder builder = {requests, report, ARENA_ROWS(report->arena, route_row), indexes};
    struct remainders remainders =
        sites_remainders(requests->allocations, report->recording->names);
    GArray *rows = builder.rows, *timed = ARENA_ROWS(report->arena, route_row);
    bool has_routes = false;

    add_requests(&builder);
    add_percentiles(&builder);
    add_costs(&builder);
    share_costs_before_routing(&builder);
    for (guint i = rows->len; i-- > 0;) {
        const struct route_row *row = row_at(rows, i);

        if (g_str_equal(row->route, NAME_BEFORE_ROUTING) && !row->alloc.bytes &&
            !row->cpu_samples && !row->seen && !row->sampled_ns)
            g_array_remove_index(rows, i);
    }
    FOR_EACH_ROW (struct route_row, row, rows) {
        finish(&builder, row, &remainders.by_stack);
        has_routes |=
            !g_str_equal(row->route, NAME_NO_REQUEST) && !g_str_equal(row->route, NAME_UNKNOWN);
    }
    if (!has_routes)
        g_array_set_size(rows, 0);
    rows_sort(rows, KEY(route_row, total_ns, LARGEST_FIRST), KEY(route_row, alloc, HEAVIEST_FIRST),
              KEY(route_row, route, ALPHABETICAL));
    FOR_EACH_ROW (const struct route_row, row, rows)
        if (row->seen || row->total_ns)
            g_array_append_vals(timed, row, 1);
    summarize(report, rows);
    report_add_table(report, &requests_table, rows);
    report_add_table(report, &latency_table, timed);
    report_add_listing(report, &by_latency, timed, 0);
    list_costs(report, rows);
    return rows;
}
