/* --requests: cost and latency by route, and where requests spend their time. */
#include "diff.h"
#include "request_lines.h"
#include "route_facts.h"

#define CLASS_BITS 7 /* latencies of one class differ by less than 1 in 2^7 */

static void init(void *state)
{
    struct requests *requests = state;
    struct recording *recording = requests->recording;

    *requests = (struct requests){recording,
                                  site_set_new(recording),
                                  sites_new(recording),
                                  sites_new(recording),
                                  sites_new(recording),
                                  sites_new(recording),
                                  facts_new(recording),
                                  facts_new(recording),
                                  facts_new(recording)};
}

static uint64_t skips(const struct recording *recording)
{
    return recording->log.modes & MODE_REQUESTS ? 0 : KIND(EVENT_ALLOC) | KIND(EVENT_CPU);
}

/* Its highest bits. */
static uint64_t class_of(uint64_t ns)
{
    unsigned width = g_bit_storage(ns), dropped = width - MIN(width, CLASS_BITS + 1);

    return ns >> dropped << dropped;
}

static void clear_slow_request(void *slow)
{
    g_free(((struct slow_request *)slow)->trace);
}

static void note_if_slow(struct requests *requests, struct route *route, const struct event *event)
{
    if (!route->slowest) {
        route->slowest = ARENA_ROWS(requests->recording->arena, slow_request);
        g_array_set_clear_func(route->slowest, clear_slow_request);
    }

    GArray *slowest = route->slowest;
    guint place = slowest->len;

    while (place &&
           g_array_index(slowest, struct slow_request, place - 1).request.ns < event->request.ns)
        place--;
    if (place == SLOWEST_OF_A_ROUTE)
        return;

    struct slow_request slow = {
        event->time_ns, event->request,
        g_strdup(labels_trace_of_event(requests->recording->labels, event))};

    g_array_insert_val(slowest, place, slow);
    g_array_set_size(slowest, MIN(slowest->len, SLOWEST_OF_A_ROUTE));
}

static void add_request(struct requests *requests, struct site_key key, const struct event *event)
{
    const struct event_request *request = &event->request;
    struct amount amount = {.count = request->count,
                            .ns = saturating_product(request->ns, request->count)};
    struct route *route = site_set_get(requests->routes, key, sizeof(*route));

    route->seen++;
    saturating_add(&route->count, amount.count);
    saturating_add(&route->total_ns, amount.ns);
    if (request->is_guessed) {
        route->guesses.groups[guess_group_at(event->time_ns)] += request->count;
        route->guesses.count += request->count;
        route->guesses.seen++;
        route->guesses.variance += request->count * (request->count - 1.0);
    }
    note_if_slow(requests, route, event);
    key.detail = class_of(request->ns);
    if (amount.count)
        sites_add(requests->latencies, key, amount);
    if (requests->recording->keeps_facts)
        route_facts_add(requests, key, event);
}

static void consume(void *state, const struct event *original)
{
    struct requests *requests = state;
    struct recording *recording = requests->recording;
    struct event event = *original;

    if (!recording_keeps_time(recording, event.time_ns))
        return;
    if (event.kind == EVENT_CPU)
        event.tid = threads_naming_of(recording->threads, &event);
    if (event.kind == EVENT_REQUEST) {
        event.tid = 0; /* a request is no one thread's */
        event.request.ns = MIN(event.request.ns, INT64_MAX);
    }
    if (event.kind == EVENT_REQUEST || event.kind == EVENT_REQUEST_TIME)
        event.request.part = event.request.part < PART_COUNT ? event.request.part : PART_UNKNOWN;

    struct event_site site = event_site(&event);
    struct site_key key = {event.pid, labels_route_of_event(recording->labels, &event), site.type,
                           site.stack};

    if (event.kind == EVENT_ALLOC) {
        sites_add_allocation_at(requests->allocations, key, &event);
    } else if (event.kind == EVENT_CPU) {
        key.stack = filter_least_key(recording->rules, key).stack;
        sites_add(requests->cpu, key, (struct amount){.count = 1});
    } else if (event.kind == EVENT_REQUEST) {
        add_request(requests, (struct site_key){key.pid, key.labels}, &event);
    } else {
        struct amount time = {.count = event.request.count, .ns = event.request.ns};

        key.detail = event.request.part;
        sites_add(requests->times, key, time);
        facts_add(requests->time_facts, &event, key.detail, time);
    }
}

// clang-format off
static const struct compared per_request_figures[] = {
    {"bytes_per_request", MEASURE_BYTES}, {"objects_per_request", MEASURE_COUNT},
    {"cpu_ns_per_request", MEASURE_CPU_NS}, {"mean_ns", MEASURE_NS}, {0}};
static const struct compared time_figures[] = {{"ns", MEASURE_NS}, {0}};

static const struct diff_type cost_diff = {
    .title = "Routes: bytes per request", .path = "requests", .types_path = "requests.routes",
    .sums = {{"count", MEASURE_COUNT}}, .types = per_request_figures, .table = "requests",
    .scaling = SCALING_NONE, .part_of = "alloc", .part = "route",
    .listing = {"Routes", "bytes per request", MEASURE_BYTES}};
static const struct diff_type cpu_diff = {
    .title = "Routes: CPU per request", .types_path = "requests.cpu", .types = time_figures,
    .scaling = SCALING_NONE, .part_of = "cpu", .part = "route",
    .listing = {"Routes", "CPU per request", MEASURE_NS}};
static const struct diff_type p50_diff = {
    .title = "Routes: p50", .types_path = "requests.p50", .types = time_figures,
    .scaling = SCALING_NONE, .listing = {"Routes", "p50 latency", MEASURE_NS}};
static const struct diff_type p99_diff = {
    .title = "Routes: p99", .types_path = "requests.p99", .types = time_figures,
    .scaling = SCALING_NONE, .listing = {"Routes", "p99 latency", MEASURE_NS}};
// clang-format on

/* A time's samples are those that it rests on. */
static struct type_row compared_row(const struct route_row *route, const struct diff_type *type)
{
    struct type_row row = {route->route, .amount.samples = route->seen};

    if (type == &cost_diff)
        return (struct type_row){route->route, route->each, route->each_bounds};
    if (type == &cpu_diff)
        row.amount = (struct amount){.ns = route->each.cpu_ns, .samples = route->cpu_samples};
    else if (type == &p99_diff)
        row.amount = (struct amount){.ns = route->p99_ns, .samples = route->seen / 100 + 1};
    else
        row.amount.ns = route->p50_ns;
    return row;
}

/* A diff has routes in place of types, with figures that do not depend on the load. */
static void add_comparable(struct report *report, const GArray *routes,
                           const struct diff_type *type)
{
    struct site_tables *tables = ARENA_NEW(report->arena, site_tables);

    tables->types = ARENA_ROWS(report->arena, type_row);
    FOR_EACH_ROW (const struct route_row, route, routes) {
        struct type_row row = compared_row(route, type);

        if (route->count)
            g_array_append_val(tables->types, row);
        saturating_add(&tables->total.count, route->count);
    }
    report_add_comparable(report, type, tables, false);
}

static void add_load(struct report *report, const GArray *routes)
{
    GArray *parts = ARENA_ROWS(report->arena, load_part);

    FOR_EACH_ROW (const struct route_row, route, routes) {
        struct load_part part = {route->route, route->count,
                                 report->modes & MODE_ALLOC ? route->alloc.bytes : route->cpu_ns};

        /* Bytes without a stack are of all routes alike. */
        if (strcmp(route->route, NAME_UNKNOWN) != 0)
            g_array_append_val(parts, part);
        saturating_add(&report->load.counts[BASIS_REQUEST], route->count);
    }
    report->load.parts[BASIS_REQUEST] = parts;
}

static void tabulate(void *state, struct report *report)
{
    const struct requests *requests = state;
    const GArray *routes = route_rows_tabulate(requests, report);

    request_lines_tabulate(requests, report, routes);
    slowest_tabulate(requests, report);
    add_load(report, routes);
    add_comparable(report, routes, &cost_diff);
    if (report->modes & MODE_CPU)
        add_comparable(report, routes, &cpu_diff);
    add_comparable(report, routes, &p50_diff);
    add_comparable(report, routes, &p99_diff);
    if (!routes->len && !g_hash_table_size(requests->routes))
        report_warn(report, "no requests were seen. --requests sees those that ASP.NET Core's "
                            "Kestrel serves while it records.");
}

static void break_down(void *requests, struct report *report)
{
    if (!report_rows(report, &requests_table)->len)
        return;
    route_facts_break_down(requests, report);
    request_lines_break_down(requests, report);
}

static void watch(void *state, struct live_summary *live)
{
    const struct requests *requests = state;
    g_autoptr(GArray) rows = ROWS_OF(type_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    const char *slowest = NULL;
    uint64_t longest_ns = 0;

    FOR_EACH_KEY (struct route, route, requests->routes) {
        const char *name = route_name(live->recording, route->key);
        struct type_row *row = row_named(rows, indexes, name);

        saturating_add(&row->amount.count, route->count);
        slowest = route_longest_ns(route) > longest_ns ? name : slowest;
        longest_ns = MAX(longest_ns, route_longest_ns(route));
    }
    rows_sort(rows, KEY(type_row, amount, HEAVIEST_FIRST), KEY(type_row, name, ALPHABETICAL));

    struct live_row total = live_summary_list(live, "Route", "requests", rows);

    g_string_append_printf(live->lines, "Requests   %s/s; %s so far",
                           human_count((uint64_t)total.count_rate).text,
                           human_count(total.amount.count).text);
    if (slowest)
        g_string_append_printf(live->lines, "; the longest took %s: %s",
                               human_time(longest_ns).text, slowest);
    g_string_append_c(live->lines, '\n');
    g_string_append_printf(live->gist, "  %s requests/s",
                           human_count((uint64_t)total.count_rate).text);
}

const struct analysis requests_analysis = {
    .modes = MODE_REQUESTS,
    .subject = "requests",
    .view = "Requests",
    .kinds = KIND(EVENT_REQUEST) | KIND(EVENT_REQUEST_TIME) | KIND(EVENT_ALLOC) | KIND(EVENT_CPU),
    .skips = skips,
    .size = sizeof(struct requests),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .watch = watch,
    .tables = {&requests_table, &latency_table, &awaits_table, &request_lines_table,
               &slowest_table},
    .metrics = await_metrics,
};
