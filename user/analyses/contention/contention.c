/* --contention: waits for locks, by lock, thread and stack. Memory follows the distinct
 * combinations of those. */
#include "analysis.h"

#include <inttypes.h>

/* Past this many, new monitors are told apart only by their type. */
#define MAX_CELLS 500000

struct waits {
    struct site_key key; /* its detail is the lock, as in struct event_wait */
    struct amount amount;
    uint64_t longest_ns;
};

struct contention {
    struct recording *recording;
    GHashTable *cells;
};

/* A thread, or a lock. */
struct waiter_row {
    uint32_t pid;
    uint64_t id;
    const char *name;  /* the thread's, or the lock's type */
    const char *label; /* of a lock: a monitor is "TYPE #3", and any other its type */
    struct amount amount;
    uint64_t longest_ns;
};

// clang-format off
static const struct table_type locks_table = {
    "contention", "contention.resources", "Locks",
    {{"name", "Lock", UNIT_TEXT, FIELD(waiter_row, label)},
     {"count", "Waits", UNIT_COUNT, FIELD(waiter_row, amount.count)},
     {"wait_ns", "Waited", UNIT_NS, FIELD(waiter_row, amount.ns)},
     {"longest_ns", "Longest", UNIT_NS, FIELD(waiter_row, longest_ns)},
     {"type", "Type", UNIT_TYPE, FIELD(waiter_row, name)},
     {"pid", "PID", UNIT_PROCESS, FIELD(waiter_row, pid)}},
    .metric = "wait"};

static const struct table_type waiters_table = {
    "waiters", "contention.threads", "Waits by thread",
    {{"tid", "Thread", UNIT_ID, FIELD(waiter_row, id)},
     {"name", "Name", UNIT_TEXT, FIELD(waiter_row, name)},
     {"count", "Waits", UNIT_COUNT, FIELD(waiter_row, amount.count)},
     {"wait_ns", "Waited", UNIT_NS, FIELD(waiter_row, amount.ns)},
     {"longest_ns", "Longest", UNIT_NS, FIELD(waiter_row, longest_ns)},
     {"pid", "PID", UNIT_PROCESS, FIELD(waiter_row, pid)}}};

static const struct table_type waits_table = {
    "waits", "contention.methods", "Waits by method",
    {{"name", "Method", UNIT_METHOD, FIELD(method_row, name)},
     {"self_ns", "Own time", UNIT_NS, FIELD(method_row, self.ns)},
     {"total_ns", "With callees", UNIT_NS, FIELD(method_row, total.ns)},
     {"self_count", "Own waits", UNIT_COUNT, FIELD(method_row, self.count)},
     {"total_count", "With callees", UNIT_COUNT, FIELD(method_row, total.count)}},
    .metric = "wait"};

static const struct listing by_lock = {
    "Locks that were waited for most", &locks_table, {{"wait_ns", "waited"}, {"count", "waits"},
    {"longest_ns", "longest"}}, .heading = "lock", .subject = "{name}"};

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
    .sums = {{NULL, MEASURE_NS, .label = "Lock waits"}}, .types = types, .methods = methods};

static const struct metric metrics[] = {
    {.name = "wait", .title = "Time waited for locks", .unit = "ns", .value = MEASURE_NS,
     .table = "contention", .methods = "waits", .diff = &diff, .verb = "Waited",
     .origin = "Waited for by", .pprof = {"contentions", "contentions", "delay", MEASURE_NS}},
    {0}};
// clang-format on

static void init(void *state)
{
    struct contention *contention = state;

    contention->cells = site_set_new(contention->recording);
}

static void consume(void *state, const struct event *event)
{
    struct contention *contention = state;
    struct site_key key = site_key_with_thread(contention->recording, event);
    uint64_t time_ns = event->time_ns, ns = event->wait.ns;

    if (!recording_clip(contention->recording, &time_ns, &ns))
        return;
    key.detail = MIN(event->wait.lock, INT64_MAX);
    if (g_hash_table_size(contention->cells) >= MAX_CELLS &&
        !g_hash_table_contains(contention->cells, &key))
        key.detail = 0;

    struct waits *cell = site_set_get(contention->cells, key, sizeof(*cell));

    amount_add(&cell->amount, (struct amount){.count = 1, .ns = ns});
    cell->longest_ns = MAX(cell->longest_ns, ns);
}

static struct sort_key identity[] = {KEY(waiter_row, pid, SMALLEST_FIRST),
                                     KEY(waiter_row, id, SMALLEST_FIRST),
                                     KEY(waiter_row, name, ALPHABETICAL),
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

/* `locks` has the lock of each of the sites, and is then joined. */
static void add_locks(struct report *report, GArray *locks, const GArray *sites)
{
    g_autoptr(GArray) of_sites = g_array_copy(locks);
    g_autoptr(GTree) indexes = g_tree_new_with_data(rows_compare, identity);
    GArray *parts = ARENA_ROWS(report->arena, row_site);

    join(locks);
    for (guint i = 0; i < locks->len; i++) {
        struct waiter_row *row = row_at(locks, i);

        row->label = row->id ? report_text(report, "%s #%" PRIu64, row->name, row->id) : row->name;
        g_tree_insert(indexes, row, GUINT_TO_POINTER(i));
    }
    for (guint i = 0; i < sites->len; i++) {
        struct row_site part = {GPOINTER_TO_UINT(g_tree_lookup(indexes, row_at(of_sites, i))),
                                g_array_index(sites, struct site_row, i)};

        g_array_append_val(parts, part);
    }
    g_array_append_vals(report->tables, &(struct table){&locks_table, locks, parts}, 1);
}

static void tabulate(void *state, struct report *report)
{
    const struct contention *contention = state;
    const struct recording *recording = contention->recording;
    GArray *locks = ARENA_ROWS(report->arena, waiter_row), *sites = ROWS_OF(site_row);
    GArray *threads = ARENA_ROWS(report->arena, waiter_row);

    FOR_EACH_KEY (struct waits, cell, contention->cells) {
        struct site_key key = cell->key;
        struct waiter_row row = {key.pid, key.detail, name_table_type(report->names, key.type),
                                 .amount = cell->amount, cell->longest_ns};

        if (!filter_keeps(report->filter, key))
            continue;
        g_array_append_vals(sites, &(struct site_row){key.pid, key.stack, row.name, row.amount}, 1);
        g_array_append_val(locks, row);
        row.id = site_key_tid(recording, key);
        row.name = threads_name(recording->threads, key.pid, (uint32_t)row.id);
        g_array_append_val(threads, row);
    }
    add_locks(report, locks, sites);
    join(threads);

    const struct site_tables *waits = site_tables_new(report->arena, sites, report->names);

    report_add_line(report, "Contention", "%s for locks: %s in all",
                    human_counted(waits->total.count, "wait").text,
                    human_time(waits->total.ns).text);
    report->effect_of_loss =
        "Waits are missing, and a thread keeps its state until its next record.";
    report_add_figure(report, "contention.count", UNIT_COUNT, waits->total.count);
    report_add_figure(report, "contention.wait_ns", UNIT_NS, waits->total.ns);
    report_add_stacks(report, metrics, waits);
    report_add_table(report, &waiters_table, threads);
    report_add_table(report, &waits_table, waits->methods);
    report_add_listing(report, &by_lock, locks, waits->total.ns);
    report_add_listing(report, &by_thread, threads, waits->total.ns);
    report_add_listing(report, &exclusive, waits->methods, waits->total.ns);
    report_add_listing(report, &inclusive, waits->methods, waits->total.ns);
    report_add_listing(report, &by_stack, waits->sites, waits->total.ns);
}

const struct analysis contention_analysis = {
    .modes = MODE_CONTENTION,
    .subject = "waits for locks",
    .kinds = KIND(EVENT_WAIT),
    .size = sizeof(struct contention),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .tables = {&locks_table, &waiters_table, &waits_table},
    .metrics = metrics,
};
