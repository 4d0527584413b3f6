/* --calls: calls, their elapsed time, and the part of it on a CPU, which reports call application
 * time. Memory follows the number of distinct stacks. */
#include "analysis.h"

#include <allocbpf/units.h>

/* A probe's cost is a mean, so the time between two may be less. That is owed to later times, or
 * noise would only ever add. */
#define MAX_OWED_PROBES 16

struct calling_thread {
    uint64_t last_ns, owed_ns;
};

struct calls {
    struct recording *recording;
    struct sites *sites;
    struct facts *facts;
    GHashTable *threads; /* event_thread -> struct calling_thread */
};

/* A method, or its calls from one caller. A recursive pair counts once for each stack. */
struct call_row {
    struct method_row method; /* only `self` has the count */
    const char *caller;
    uint64_t each_ns, self_each_ns;
    guint last_site; /* from 1 */
};

// clang-format off
static const struct table_type calls_table = {
    "calls", "calls", "Calls",
    {{"name", "Method", UNIT_METHOD, FIELD(call_row, method.name)},
     {"count", "Calls", UNIT_COUNT, FIELD(call_row, method.self.count)},
     {"elapsed_ns", "Elapsed", UNIT_NS, FIELD(call_row, method.total.ns), NO_TOTAL},
     {"application_ns", "Application", UNIT_NS, FIELD(call_row, method.total.cpu_ns), NO_TOTAL},
     {"self_elapsed_ns", "Own elapsed", UNIT_NS, FIELD(call_row, method.self.ns)},
     {"self_application_ns", "Own application", UNIT_NS, FIELD(call_row, method.self.cpu_ns)},
     {"each_ns", NULL, UNIT_NS, FIELD(call_row, each_ns)},
     {"self_each_ns", NULL, UNIT_NS, FIELD(call_row, self_each_ns)}},
    .metric = "calls", .is_in_diff = true,
    .finding = {"{name} takes {self_elapsed_ns} itself. Calls: {count}.", 100 * NS_PER_MS, true,
                "self_elapsed_ns"}, .weight = "elapsed_ns"};

static const struct table_type callers_table = {
    "callers", "callers", "Callers and callees",
    {{"caller", "Caller", UNIT_METHOD, FIELD(call_row, caller)},
     {"callee", "Callee", UNIT_METHOD, FIELD(call_row, method.name)},
     {"count", "Calls", UNIT_COUNT, FIELD(call_row, method.self.count)},
     {"elapsed_ns", "Elapsed", UNIT_NS, FIELD(call_row, method.total.ns), NO_TOTAL},
     {"application_ns", "Application", UNIT_NS, FIELD(call_row, method.total.cpu_ns), NO_TOTAL},
     {"each_ns", NULL, UNIT_NS, FIELD(call_row, each_ns)}},
    .metric = "calls", .weight = "elapsed_ns"};

static const struct listing inclusive = {
    "Calls, inclusive: with all that each calls", &calls_table, {{"elapsed_ns", "elapsed"},
    {"application_ns", "application"}, {"count", "calls"}, {"each_ns", "each"}},
    .heading = "method", .subject = "{name}"};

static const struct listing exclusive = {
    "Calls, exclusive: without the matching methods that each calls", &calls_table,
    {{"self_elapsed_ns", "elapsed"}, {"self_application_ns", "application"}, {"count", "calls"},
    {"self_each_ns", "each"}}, .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing by_caller = {
    "Callers and callees", &callers_table, {{"elapsed_ns", "elapsed"},
    {"application_ns", "application"}, {"count", "calls"}, {"each_ns", "each"}},
    .heading = "caller -> callee", .subject = "{caller} -> {callee}"};

static const struct compared compared[] = {
    {"count", MEASURE_COUNT}, {"elapsed_ns", MEASURE_NS, true},
    {"application_ns", MEASURE_CPU_NS, true}, {0}};

static const struct diff_type diff = {
    .title = "Calls", .path = "call_totals", .methods_path = "calls",
    .sums = {{"count", MEASURE_COUNT, .label = "Calls"},
             {"elapsed_ns", MEASURE_NS, .label = "Elapsed"}},
    .methods = compared, .table = "calls"};

static const struct metric metrics[] = {
    {.name = "calls", .title = "Calls", .unit = "calls", .value = MEASURE_COUNT, .table = "calls",
     .methods = "calls", .diff = &diff, .verb = "Called", .pprof = {"calls", "calls"},
     .is_traced = true},
    {.name = "elapsed", .title = "Elapsed time", .unit = "ns", .value = MEASURE_NS,
     .table = "calls", .methods = "calls", .diff = &diff, .verb = "Elapsed",
     .pprof = {"calls", "wall", "wall", MEASURE_NS}, .is_traced = true},
    {.name = "application", .title = "Application time", .unit = "ns", .value = MEASURE_CPU_NS,
     .table = "calls", .methods = "calls", .diff = &diff, .verb = "Application time",
     .pprof = {"calls", "application", "application", MEASURE_CPU_NS}, .is_traced = true},
    {0}};
// clang-format on

static void init(void *state)
{
    struct calls *calls = state;

    calls->sites = sites_new(calls->recording);
    calls->facts = facts_new(calls->recording);
    calls->threads = arena_map(calls->recording->arena, g_free);
}

/* The time since the thread's last step. */
static struct amount time_before(const struct calls *calls, struct calling_thread *thread,
                                 const struct event *event)
{
    uint64_t begin_ns = thread->last_ns, whole_ns = saturating_span(begin_ns, event->time_ns),
             kept_ns = whole_ns;
    uint64_t off_ns = MIN(event->call.off_ns, whole_ns), on_ns = whole_ns - off_ns;
    uint64_t cost_ns = MIN(event->call.cost_ns, INT64_MAX / MAX_OWED_PROBES),
             due_ns = thread->owed_ns + cost_ns;

    thread->owed_ns = MIN(saturating_span(on_ns, due_ns), MAX_OWED_PROBES * cost_ns);
    on_ns = saturating_span(due_ns, on_ns);
    if (!recording_clip(calls->recording, &begin_ns, &kept_ns))
        return (struct amount){0};
    return (struct amount){.ns = part_of(on_ns + off_ns, kept_ns, whole_ns),
                           .cpu_ns = part_of(on_ns, kept_ns, whole_ns)};
}

static void add_time_to_facts(const struct calls *calls, const struct event *event, uint32_t stack,
                              uint64_t begin_ns, struct amount time)
{
    struct site_key key = fact_key_of(calls->recording, event, 0);
    uint64_t length_ns = saturating_span(begin_ns, event->time_ns);

    key.stack = stack;
    recording_clip(calls->recording, &begin_ns, &length_ns);
    facts_spread(calls->facts, key, begin_ns, length_ns, fact_of(time));
}

static void consume(void *state, const struct event *event)
{
    struct calls *calls = state;
    void *id = GSIZE_TO_POINTER(event_thread(event));
    struct calling_thread *thread = g_hash_table_lookup(calls->threads, id);
    struct site_key key = site_key_of(calls->recording, event);
    const struct event_call *call = &event->call;

    if (!thread)
        g_hash_table_insert(calls->threads, id, thread = g_new0(struct calling_thread, 1));
    if (call->step == CALL_ENTER)
        site_sums_add(&(struct site_sums){calls->sites, calls->facts}, event,
                      (struct amount){.count = 1});
    key.stack = call_is_entry(call) ? call->caller : call->stack;

    struct amount time = key.stack && call->step != CALL_CARRIED ? time_before(calls, thread, event)
                                                                 : (struct amount){0};

    if (time.ns)
        sites_add(calls->sites, key, time);
    if (time.ns && calls->recording->keeps_facts)
        add_time_to_facts(calls, event, key.stack, thread->last_ns, time);
    thread->last_ns = event->time_ns;
}

static guint hash_pair(const void *key)
{
    const struct call_row *row = key;

    return g_direct_hash(row->caller) * 0x9e3779b1U + g_direct_hash(row->method.name);
}

static gboolean pairs_equal(const void *left, const void *right)
{
    const struct call_row *a = left, *b = right;

    return a->caller == b->caller && a->method.name == b->method.name;
}

static void add_pairs(GHashTable *pairs, const struct name_table *names,
                      const struct site_row *site, guint number)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(names, site->stack, frames);
    struct amount amount = site->amount;

    for (size_t i = 0; i + 1 < depth; i++, amount.count = 0) {
        struct call_row key = {{frames[i]}, frames[i + 1]},
                        *pair = g_hash_table_lookup(pairs, &key);

        if (!pair)
            g_hash_table_add(pairs, pair = g_memdup2(&key, sizeof(key)));
        if (pair->last_site != number)
            amount_add(&pair->method.total, amount);
        pair->method.self.count = pair->method.total.count;
        pair->last_site = number;
    }
}

static void add_row(GArray *rows, struct call_row row)
{
    uint64_t count = row.method.self.count;

    row.each_ns = count ? row.method.total.ns / count : 0;
    row.self_each_ns = count ? row.method.self.ns / count : 0;
    g_array_append_val(rows, row);
}

static GArray *tabulate_callers(struct report *report, const GArray *sites)
{
    GArray *rows = ARENA_ROWS(report->arena, call_row);
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(hash_pair, pairs_equal, g_free, NULL);

    for (guint i = 0; i < sites->len; i++)
        add_pairs(pairs, report->names, row_at(sites, i), i + 1);
    FOR_EACH_KEY (struct call_row, pair, pairs)
        add_row(rows, *pair);
    rows_sort(rows, KEY(call_row, method.total, HEAVIEST_FIRST),
              KEY(call_row, caller, ALPHABETICAL), KEY(call_row, method.name, ALPHABETICAL));
    return rows;
}

/* A hidden method's time goes to its caller, but its calls are not the caller's. */
static const struct site_tables *tabulate_sites(struct report *report, const struct sites *sites)
{
    GArray *rows = sites_kept(sites, report->names, report->filter, report->arena);

    FOR_EACH_ROW (struct site_row, row, rows)
        if (name_table_hides(report->names, row->stack))
            row->amount.count = 0;
    return site_tables_new(report->arena, rows, report->names);
}

static void tabulate(void *state, struct report *report)
{
    const struct site_tables *calls = tabulate_sites(report, ((struct calls *)state)->sites);
    const GArray *callers = tabulate_callers(report, calls->sites);
    GArray *methods = ARENA_ROWS(report->arena, call_row);

    for (guint i = 0; i < calls->methods->len; i++)
        add_row(methods, (struct call_row){g_array_index(calls->methods, struct method_row, i)});
    rows_sort(methods, KEY(call_row, method.total, HEAVIEST_FIRST),
              KEY(call_row, method.name, ALPHABETICAL));
    report_add_line(report, "Calls", "%s of %s: %s elapsed, of which %s is application time",
                    human_count(calls->total.count).text,
                    human_counted(methods->len, "method").text, human_time(calls->total.ns).text,
                    human_time(calls->total.cpu_ns).text);
    report->effect_of_loss = "Calls are missing, and the times around them are wrong. Match fewer "
                             "methods, or raise --ring-size.";
    report_add_stacks(report, metrics, calls);
    report_add_table(report, &calls_table, methods);
    report_add_table(report, &callers_table, callers);
    report_add_listing(report, &inclusive, methods, calls->total.ns);
    if (!callers->len)
        return;
    report_add_listing(report, &exclusive, methods, calls->total.ns);
    report_add_listing(report, &by_caller, callers, calls->total.ns);
}

/* The page finds the pairs of callers and callees in the stacks. */
static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing methods = {"calls",
                                           {{"count", FACT_COUNT},
                                            {"self_elapsed_ns", FACT_NS},
                                            {"self_application_ns", FACT_CPU_NS},
                                            {"elapsed_ns", FACT_NS, true},
                                            {"application_ns", FACT_CPU_NS, true}}};

    breakdown_keep(breakdown, NULL, name_table_hides(breakdown->report->names, key.stack));
    breakdown_place_method(breakdown, &methods);
}

static void break_down(void *state, struct report *report)
{
    static const struct breakdown_type type = {
        "calls", BY_WORK, place, {"calls", "elapsed", "application"}, RULE_OF_CALLS};

    report_break_down(report, &type, ((struct calls *)state)->facts, NULL);
}

const struct analysis calls_analysis = {
    .modes = MODE_CALLS,
    .subject = "calls",
    .view = "Calls",
    .kinds = KIND(EVENT_CALL),
    .size = sizeof(struct calls),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&calls_table, &callers_table},
    .metrics = metrics,
};
