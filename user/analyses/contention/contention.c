/* --contention: waits for locks, by lock, thread and stack, and their holders. Memory follows the
 * distinct combinations of those. */
#include "analysis.h"
#include "holder_rows.h"

#include <allocbpf/units.h>

/* Past this many, new locks are told apart only by their type. */
#define MAX_CELLS 500000

struct contention {
    struct recording *recording;
    GHashTable *waits, *held;              /* of struct lock_cell */
    struct facts *wait_facts, *held_facts; /* with the same details */
};

/* A thread, or a lock. */
struct waiter_row {
    uint32_t pid;
    uint64_t tid;
    const char *name;
    struct amount amount;
    uint64_t longest_ns;

    const char *label, *type, *method, *file; /* of a lock, as in struct named_lock */
    uint32_t line;
};

// clang-format off
static const struct table_type locks_table = {
    "contention", "contention.resources", "Locks",
    {{"name", "Lock", UNIT_TEXT, FIELD(waiter_row, name), .leads_to = "holders"},
     {"count", "Waits", UNIT_COUNT, FIELD(waiter_row, amount.count)},
     {"wait_ns", "Waited", UNIT_NS, FIELD(waiter_row, amount.ns)},
     {"longest_ns", "Longest", UNIT_NS, FIELD(waiter_row, longest_ns), NO_TOTAL},
     {"type", "Type", UNIT_TYPE, FIELD(waiter_row, type)},
     {"pid", "PID", UNIT_PROCESS, FIELD(waiter_row, pid)},
     {"method", "Taken in", UNIT_TEXT, FIELD(waiter_row, method)},
     {"file", "File", UNIT_FILE, FIELD(waiter_row, file)},
     {"line", "Line", UNIT_LINE, FIELD(waiter_row, line)},
     {"label", NULL, UNIT_TEXT, FIELD(waiter_row, label)}},
    .metric = "wait", .weight = "wait_ns",
    .finding = {"Threads waited {wait_ns} for the lock {name}{place}.", 50 * NS_PER_MS, true}, .keys = {"pid", "name", "label"}};

static const struct table_type holders_table = {
    "holders", "contention.holders", "Holders of locks",
    {{"name", "Lock", UNIT_TEXT, FIELD(holder_row, name)},
     {"wait_ns", "Others waited", UNIT_NS, FIELD(holder_row, site.amount.ns)},
     {"activity", "Doing", UNIT_WORD, FIELD(holder_row, activity)},
     {"method", "Method", UNIT_METHOD, FIELD(holder_row, method)},
     {"file", "File", UNIT_FILE, FIELD(holder_row, file)},
     {"line", "Line", UNIT_LINE, FIELD(holder_row, line)},
     {"stack", "Stack", UNIT_STACK, FIELD(holder_row, site.stack)},
     {"pid", "PID", UNIT_PROCESS, FIELD(holder_row, site.pid)},
     {"label", NULL, UNIT_TEXT, FIELD(holder_row, label)},
     {"doing", NULL, UNIT_TEXT, FIELD(holder_row, doing)},
     {"phrase", NULL, UNIT_TEXT, FIELD(holder_row, phrase)}},
    .metric = "holder", .has_sites = true, .weight = "wait_ns",
    .keys = {"pid", "label", "activity", "line", "stack"}};

static const struct table_type waiters_table = {
    "waiters", "contention.threads", "Waits by thread",
    {{"tid", "Thread", UNIT_ID, FIELD(waiter_row, tid)},
     {"name", "Name", UNIT_TEXT, FIELD(waiter_row, name)},
     {"count", "Waits", UNIT_COUNT, FIELD(waiter_row, amount.count)},
     {"wait_ns", "Waited", UNIT_NS, FIELD(waiter_row, amount.ns)},
     {"longest_ns", "Longest", UNIT_NS, FIELD(waiter_row, longest_ns), NO_TOTAL},
     {"pid", "PID", UNIT_PROCESS, FIELD(waiter_row, pid)}},
    .weight = "wait_ns", .keys = {"pid", "tid"}};

static const struct table_type waits_table = {
    "waits", "contention.methods", "Waits by method",
    {{"name", "Method", UNIT_METHOD, FIELD(method_row, name)},
     {"self_ns", "Own time", UNIT_NS, FIELD(method_row, self.ns)},
     {"total_ns", "Time with callees", UNIT_NS, FIELD(method_row, total.ns), NO_TOTAL},
     {"self_count", "Own waits", UNIT_COUNT, FIELD(method_row, self.count)},
     {"total_count", "Waits with callees", UNIT_COUNT, FIELD(method_row, total.count), NO_TOTAL}},
    .metric = "wait", .weight = "self_ns"};

static const struct listing by_lock = {
    "Locks that were waited for most", &locks_table, {{"wait_ns", "waited"}, {"count", "waits"},
    {"longest_ns", "longest"}}, .heading = "lock", .subject = "{label}"};

static const struct listing by_holder = {
    "What their holders were doing meanwhile", &holders_table, {{"wait_ns", "waited"}},
    .heading = "lock and holder", .subject = "{label}: {doing}"};

static const struct listing by_holders_stack = {
    "Stacks that kept others waiting most", &holders_table, {{"wait_ns", "waited"}},
    .heading = "lock, and its holder's stack", .subject = "{label}: {phrase}", .lines = "stack"};

static const struct listing by_thread = {
    "Threads that waited most for locks", &waiters_table, {{"wait_ns", "waited"},
    {"count", "waits"}, {"longest_ns", "longest"}}, .heading = "thread",
    .subject = "{name} ({tid})"};

static const struct listing exclusive = {
    "Waits by method, exclusive: where each waits itself", &waits_table, {{"self_ns", "waited"},
    {"self_count", "waits"}}, .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing inclusive = {
    "Waits by method, inclusive: with all that each calls", &waits_table, {{"total_ns", "waited"},
    {"total_count", "waits"}}, .heading = "method", .subject = "{name}", .is_ranked = true};

static const struct listing by_stack = {
    "Stacks that waited most for locks", &sites_table, {{"ns", "waited"}, {"count", "waits"}},
    .heading = "lock's type and stack", .subject = "{type}", .lines = "stack"};

/* The CSV of a diff was released with these keys, which say bytes for nanoseconds. */
static const struct compared types[] = {
    {"bytes", MEASURE_NS}, {"count", MEASURE_COUNT}, {0}};
static const struct compared methods[] = {
    {"self_bytes", MEASURE_NS}, {"total_bytes", MEASURE_NS, true},
    {"self_count", MEASURE_COUNT}, {"total_count", MEASURE_COUNT, true}, {0}};

static const struct diff_type diff = {
    .title = "Lock waits", .path = "contention", .is_by_chance = true,
    .sums = {{"wait_ns", MEASURE_NS, .label = "Lock waits"}}, .types = types, .methods = methods};

static const struct compared held_locks[] = {{"wait_ns", MEASURE_NS}, {0}};
static const struct compared holding_methods[] = {
    {"self_ns", MEASURE_NS}, {"total_ns", MEASURE_NS, true}, {0}};

static const struct diff_type holder_diff = {
    .title = "Lock holders",
    .types_path = "contention.locks", .methods_path = "contention.holders", .types = held_locks,
    .methods = holding_methods, .table = "holders"};

static const struct metric metrics[] = {
    {.name = "wait", .title = "Time waited for locks", .unit = "ns", .value = MEASURE_NS,
     .table = "contention", .methods = "waits", .diff = &diff, .verb = "Waited",
     .origin = "Waited for by", .deed = "wait for",
     .pprof = {"contentions", "contentions", "delay", MEASURE_NS}},
    {.name = "holder", .title = "Time waited, by what the lock's holder did", .unit = "ns",
     .value = MEASURE_NS, .table = "holders", .diff = &holder_diff, .verb = "Others waited",
     .origin = "Held by", .deed = "hold",
     .pprof = {"contentions", "contentions", "delay", MEASURE_NS, true}},
    {0}};
// clang-format on

static void init(void *state)
{
    struct contention *contention = state;

    contention->waits = site_set_new(contention->recording);
    contention->held = site_set_new(contention->recording);
    contention->wait_facts = facts_new(contention->recording);
    contention->held_facts = facts_new(contention->recording);
}

static struct lock_cell *cell_for(GHashTable *cells, struct site_key key, uint64_t lock,
                                  enum holder_activity activity)
{
    key.detail = lock_detail(lock, activity);
    if (g_hash_table_size(cells) >= MAX_CELLS && !g_hash_table_contains(cells, &key))
        key.detail = lock_detail(0, activity);
    return site_set_get(cells, key, sizeof(struct lock_cell));
}

static void add_wait(struct contention *contention, const struct event *event)
{
    uint64_t time_ns = event->time_ns, ns = event->wait.ns;

    if (!recording_clip(contention->recording, &time_ns, &ns))
        return;

    struct lock_cell *cell = cell_for(
        contention->waits, site_key_with_thread(contention->recording, event), event->wait.lock, 0);

    amount_add(&cell->amount, (struct amount){.count = 1, .ns = ns});
    cell->longest_ns = MAX(cell->longest_ns, MIN(event->wait.ns, INT64_MAX));
    cell->is_no_monitor = event->wait.is_no_monitor;
    if (!contention->recording->keeps_facts)
        return;

    struct site_key key = fact_key_of(contention->recording, event, cell->key.detail);
    struct fact fact = {
        {[FACT_COUNT] = 1, [FACT_NS] = (double)ns, [FACT_LONGEST] = (double)event->wait.ns}};

    facts_spread(contention->wait_facts, key, time_ns, ns, fact);
    facts_spread(contention->held_facts,
                 (struct site_key){key.pid, .type = key.type, .detail = key.detail | ALL_WAITS},
                 time_ns, ns, (struct fact){{[FACT_NS] = (double)ns}});
}

static void add_holder(struct contention *contention, const struct event *event)
{
    const struct event_wait *wait = &event->wait;
    uint64_t time_ns = event->time_ns, kept_ns = wait->over_ns, ns = wait->ns;

    if (!recording_clip(contention->recording, &time_ns, &kept_ns))
        return;
    if (kept_ns < wait->over_ns)
        ns = (uint64_t)((unsigned __int128)ns * kept_ns / wait->over_ns);

    struct lock_cell *cell =
        cell_for(contention->held, site_key_of(contention->recording, event), wait->lock,
                 (unsigned)wait->activity < HOLDER_ACTIVITIES ? wait->activity : HOLDER_UNKNOWN);

    amount_add(&cell->amount, (struct amount){.ns = ns});
    if (contention->recording->keeps_facts)
        facts_spread(contention->held_facts,
                     fact_key_of(contention->recording, event, cell->key.detail), time_ns, kept_ns,
                     (struct fact){{[FACT_NS] = (double)ns}});
}

static void consume(void *state, const struct event *event)
{
    (event->kind == EVENT_WAIT ? add_wait : add_holder)(state, event);
}

static struct sort_key identity[] = {KEY(waiter_row, pid, SMALLEST_FIRST),
                                     KEY(waiter_row, tid, SMALLEST_FIRST),
                                     KEY(waiter_row, name, ALPHABETICAL),
                                     KEY(waiter_row, label, ALPHABETICAL),
                                     {0}};

static void add_waiter(void *to, const void *from)
{
    struct waiter_row *sum = to;
    const struct waiter_row *more = from;

    amount_add(&sum->amount, more->amount);
    sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
}

static void join(GArray *rows)
{
    rows_join(rows, rows_compare, identity, add_waiter);
    rows_sort(rows, KEY(waiter_row, amount, HEAVIEST_FIRST));
}

/* Each has stacks of its own. */
static void add_metric(struct report *report, const struct metric *metric,
                       const struct site_tables *tables)
{
    report->metric = report->metric ? report->metric : metric;
    report_add_comparable(report, metric->diff, tables, false);
    g_array_append_vals(report->stacks, &(struct stacks){metric, tables}, 1);
}

static void add_holders(struct report *report, GArray *holders)
{
    GArray *sites = ROWS_OF(site_row);

    FOR_EACH_ROW (const struct holder_row, row, holders)
        g_array_append_val(sites, row->site);
    add_metric(report, &metrics[1], site_tables_new(report->arena, sites, report->names));
    holder_rows_join(report, holders);
    report_add_table(report, &holders_table, holders);
}

static void tabulate(void *state, struct report *report)
{
    const struct contention *contention = state;
    const struct recording *recording = contention->recording;
    GArray *locks = ARENA_ROWS(report->arena, waiter_row), *sites = ROWS_OF(site_row);
    GArray *threads = ARENA_ROWS(report->arena, waiter_row);
    const GArray *named = lock_names_new(report, contention->waits);
    GArray *holders = holder_rows_new(report, contention->held, named);

    FOR_EACH_KEY (struct lock_cell, cell, contention->waits) {
        struct site_key key = cell->key;

        if (!filter_keeps(report->filter, key))
            continue;

        const struct named_lock *lock = lock_names_find(named, report, key);
        struct waiter_row row = {key.pid,          0,           lock->name, cell->amount,
                                 cell->longest_ns, lock->label, lock->type, lock->method,
                                 lock->file,       lock->line};

        g_array_append_vals(sites,
                            &(struct site_row){key.pid, key.stack, row.type, row.amount,
                                               .labels = site_labels_of(recording, key)},
                            1);
        g_array_append_val(locks, row);
        row.tid = site_key_tid(recording, key);
        row.name = threads_name(recording->threads, key.pid, (uint32_t)row.tid);
        row.label = "";
        g_array_append_val(threads, row);
    }
    join(locks);
    report_add_table(report, &locks_table, locks);
    join(threads);

    const struct site_tables *waits = site_tables_new(report->arena, sites, report->names);

    report_add_line(report, "Contention", "%s for locks: %s in all",
                    human_counted(waits->total.count, "wait").text,
                    human_time(waits->total.ns).text);
    report->effect_of_loss =
        "Waits are missing, and a thread keeps its state until its next record.";
    report_add_figure(report, "contention.count", UNIT_COUNT, waits->total.count);
    report_add_figure(report, "contention.wait_ns", UNIT_NS, waits->total.ns);
    add_metric(report, &metrics[0], waits);
    add_holders(report, holders);
    report_add_table(report, &waiters_table, threads);
    report_add_table(report, &waits_table, waits->methods);
    report_add_listing(report, &by_lock, locks, waits->total.ns);
    if (g_hash_table_size(contention->held))
        report_add_listing(report, &by_holder, holder_rows_by_line(report, holders),
                           waits->total.ns);
    report_add_listing(report, &by_thread, threads, waits->total.ns);
    report_add_listing(report, &exclusive, waits->methods, waits->total.ns);
    report_add_listing(report, &inclusive, waits->methods, waits->total.ns);
    report_add_listing(report, &by_stack, waits->sites, waits->total.ns);
    if (g_hash_table_size(contention->held))
        report_add_listing(report, &by_holders_stack, holders, waits->total.ns);
}

static void place_wait(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing locks = {
        "contention", {{"wait_ns", FACT_NS}, {"count", FACT_COUNT}, {"longest_ns", FACT_LONGEST}}};
    static const struct placing threads = {
        "waiters", {{"wait_ns", FACT_NS}, {"count", FACT_COUNT}, {"longest_ns", FACT_LONGEST}}};
    static const struct placing by_method = {"waits",
                                             {{"self_ns", FACT_NS},
                                              {"self_count", FACT_COUNT},
                                              {"total_ns", FACT_NS, true},
                                              {"total_count", FACT_COUNT, true}}};
    const struct named_lock *lock = lock_names_find(breakdown->context, breakdown->report, key);
    struct waiter_row row = {key.pid, site_key_tid(breakdown->report->recording, key), lock->name,
                             .label = lock->label};

    breakdown_keep(breakdown, NULL, 0);
    breakdown_place(breakdown, &locks, row);
    breakdown_place(breakdown, &threads, row);
    breakdown_place_method(breakdown, &by_method);
}

static void break_down(void *state, struct report *report)
{
    static const struct breakdown_type waits = {"waits", BY_WORK, place_wait, {"wait"}};
    const struct contention *contention = state;
    GArray *named = lock_names_new(report, contention->waits);

    report_break_down(report, &waits, contention->wait_facts, named);
    holders_break_down(report, contention->held_facts, contention->held, named);
}

const struct analysis contention_analysis = {
    .modes = MODE_CONTENTION,
    .subject = "waits for locks",
    .view = "Locks",
    .kinds = KIND(EVENT_WAIT) | KIND(EVENT_HOLDER),
    .size = sizeof(struct contention),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&locks_table, &holders_table, &waiters_table, &waits_table},
    .metrics = metrics,
};
