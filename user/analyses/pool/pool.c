/* The thread pool over time, and what starves it. */
#include "analysis.h"
#include "blocked/blocked_time.h"
#include "starvation.h"

#define MAX_ROWS 20000 /* of a process. Then every other is dropped */
#define LISTED_ROWS 10

struct pool_row {
    uint32_t pid;
    uint64_t time_ns;
    uint64_t elapsed_ns; /* for listings */
    struct event_pool counts;
};

struct process_pool {
    struct site_key key; /* its process alone */
    GArray *rows;        /* struct pool_row, of every `stride`th reading */
    uint64_t readings, stride;
    uint32_t fewest_threads;
    struct event_pool most;
    struct starvation starvation;

    /* Blocked time since the last EVENT_PROGRESS, and in all such epochs in which it stalled. */
    GHashTable *recent, *while_stalled;
    bool has_stalled;
};

struct pools {
    struct recording *recording;
    GHashTable *processes;
};

struct starved_row {
    struct blocked_line culprit;
    uint32_t pid;
    uint64_t starved_ns;
    const char *text;
};

// clang-format off
static const struct table_type pool_table = {
    "thread_pool", "thread_pool", "Thread pool",
    {{"pid", "PID", UNIT_PROCESS, FIELD(pool_row, pid)},
     {"time_ns", "Time", UNIT_MOMENT, FIELD(pool_row, time_ns)},
     {"threads", "Threads", UNIT_COUNT, FIELD(pool_row, counts.threads)},
     {"working", "Working", UNIT_COUNT, FIELD(pool_row, counts.working)},
     {"blocked", "Blocked", UNIT_COUNT, FIELD(pool_row, counts.blocked)},
     {"queued", "Queued", UNIT_COUNT, FIELD(pool_row, counts.queued)},
     {"elapsed", NULL, UNIT_NS, FIELD(pool_row, elapsed_ns)}}};

static const struct table_type starved_table = {
    NULL, "starvation", "Starvation",
    {{"pid", "PID", UNIT_PROCESS, FIELD(starved_row, pid)},
     {"starved_ns", "Starved", UNIT_NS, FIELD(starved_row, starved_ns)},
     {"method", "Method", UNIT_METHOD, FIELD(starved_row, culprit.line.method)},
     {"file", "File", UNIT_FILE, FIELD(starved_row, culprit.line.source.file)},
     {"line", "Line", UNIT_LINE, FIELD(starved_row, culprit.line.source.line)},
     {"reason", "Reason", UNIT_WORD, FIELD(starved_row, culprit.line.type)},
     {"route", "Route", UNIT_TEXT, FIELD(starved_row, culprit.route)},
     {"text", "", UNIT_TEXT, FIELD(starved_row, text)}},
    .finding = {"{text}", 1, .by = "starved_ns"},
    .is_leading = true, .notes = {"text"}};

static const struct listing over_time = {
    "The thread pool over time", &pool_table, {{"elapsed", "at"}, {"threads", "threads"},
    {"working", "working"}, {"blocked", "blocked"}, {"queued", "queued"}}, .is_whole = true};

static const struct {
    const char *cause, *cure;
} advice[WAIT_KINDS] = {
    [WAIT_FOR_TASK] = {"sync over async", "await the task instead of using .Result or .Wait()"},
    [WAIT_IN_SLEEP] = {"a sleep", "await Task.Delay instead of sleeping"},
    [WAIT_FOR_LOCK] = {"a lock", "hold it for less time, or await SemaphoreSlim.WaitAsync"},
    [WAIT_FOR_IO] = {"synchronous I/O", "await the call's Async form"},
    [WAIT_FOR_GC] = {"the GC", "see why it pauses with --gc"},
    [WAIT_FOR_RUNTIME] = {"the runtime", "--metric blocked shows for what, such as the JIT"},
    [WAIT_FOR_OTHER] = {"a wait", "await instead, or give that work a thread of its own"}};
// clang-format on

static void init(void *state)
{
    struct pools *pools = state;

    pools->processes = site_set_new(pools->recording);
}

static void add_row(struct process_pool *pool, const struct event *event)
{
    struct pool_row *rows = (void *)pool->rows->data;

    if (pool->rows->len == MAX_ROWS) {
        for (size_t i = 0; i < MAX_ROWS / 2; i++)
            rows[i] = rows[2 * i];
        g_array_set_size(pool->rows, MAX_ROWS / 2);
        pool->stride *= 2;
    }
    if (pool->readings++ % pool->stride == 0)
        g_array_append_vals(
            pool->rows, &(struct pool_row){event->pid, event->time_ns, .counts = event->pool}, 1);
}

static struct process_pool *pool_of(const struct pools *pools, uint32_t pid)
{
    struct process_pool *pool =
        site_set_get(pools->processes, (struct site_key){pid}, sizeof(*pool));

    if (!pool->rows)
        *pool = (struct process_pool){pool->key,
                                      ARENA_ROWS(pools->recording->arena, pool_row),
                                      .stride = 1,
                                      .fewest_threads = UINT32_MAX,
                                      .recent = blocked_time_new(pools->recording),
                                      .while_stalled = blocked_time_new(pools->recording)};
    return pool;
}

static void add_reading(struct process_pool *pool, const struct event *event)
{
    add_row(pool, event);
    pool->fewest_threads = MIN(pool->fewest_threads, event->pool.threads);
    pool->most.threads = MAX(pool->most.threads, event->pool.threads);
    pool->most.queued = MAX(pool->most.queued, event->pool.queued);
    pool->most.blocked = MAX(pool->most.blocked, event->pool.blocked);
    pool->has_stalled |= pool_is_stalled(&event->pool);
    starvation_add(&pool->starvation, &event->pool, event->time_ns);
}

static void end_epoch(const struct pools *pools)
{
    FOR_EACH_KEY (struct process_pool, pool, pools->processes) {
        if (pool->has_stalled)
            blocked_time_add_all(pool->while_stalled, pool->recent);
        g_hash_table_remove_all(pool->recent);
        pool->has_stalled = false;
    }
}

static void consume(void *state, const struct event *event)
{
    const struct pools *pools = state;

    if (event->kind == EVENT_PROGRESS)
        end_epoch(pools);
    else if (event->kind == EVENT_POOL && recording_keeps_time(pools->recording, event->time_ns))
        add_reading(pool_of(pools, event->pid), event);
    else if (event->kind != EVENT_POOL && blocked_time_counts(pools->recording, event))
        blocked_time_add(pool_of(pools, event->pid)->recent, pools->recording, event);
}

static const char *blame(struct report *report, const struct blocked_line *culprit,
                         uint64_t whole_ns)
{
    const struct line_row *line = &culprit->line;

    return report_text(report, ", %.0f%% of that time by %s in %s%s%s%s%s: %s",
                       percent_of(line->amount.ns, whole_ns), advice[culprit->kind].cause,
                       line->method, *line->place ? " at " : "", line->place,
                       *culprit->route ? ", for " : "", culprit->route, advice[culprit->kind].cure);
}

static struct starved_row explain(struct report *report, const struct process_pool *pool)
{
    const struct starvation *starvation = &pool->starvation;
    struct starved_row row = {{{.source.file = "", .method = "", .type = ""}, .route = ""},
                              pool->key.pid,
                              starvation->starved_ns};
    struct blocked_rows groups[THREAD_GROUPS];
    const struct blocked_rows *workers = &groups[GROUP_POOL];

    blocked_time_tabulate(pool->while_stalled, report, groups);
    if (workers->lines->len)
        row.culprit = g_array_index(workers->lines, struct blocked_line, 0);
    row.text = report_text(
        report,
        "The thread pool starved for %s, with up to %s queued, because its threads were blocked%s.",
        human_time(row.starved_ns).text, human_counted(starvation->worst.queued, "work item").text,
        workers->lines->len ? blame(report, &row.culprit, workers->ns) : "");
    return row;
}

static void list_rows(struct report *report, const GArray *rows, const char *process)
{
    GArray *some = ARENA_ROWS(report->arena, pool_row);
    guint count = MIN(rows->len, LISTED_ROWS);

    for (guint i = 0; i < count; i++)
        g_array_append_vals(some, row_at(rows, (2 * i + 1) * rows->len / (2 * count)), 1);
    FOR_EACH_ROW (struct pool_row, row, some)
        row->elapsed_ns = report_elapsed_ns(report, row->time_ns);

    struct listing *listing = report_add_listing(report, &over_time, some, 0);

    if (process)
        listing->title = report_text(report, "%s: %s", over_time.title, process);
}

static void add_summary(struct report *report, const struct process_pool *pool, const char *process)
{
    report_add_line(report, "Thread pool", "%s%s", process ? process : "", process ? ": " : "");
    if (pool->fewest_threads != pool->most.threads)
        report_extend_line(report, "%s to ", human_count(pool->fewest_threads).text);
    report_extend_line(report, "%s; at most %s blocked, and %s queued",
                       human_counted(pool->most.threads, "thread").text,
                       human_count(pool->most.blocked).text,
                       human_counted(pool->most.queued, "work item").text);
}

static const struct diff_type diff = {.path = "thread_pool",
                                      .sums = {{"threads", MEASURE_COUNT, .label = "Pool threads"}},
                                      .scaling = SCALING_NONE,
                                      .is_by_chance = true};

static void tabulate(void *state, struct report *report)
{
    const struct pools *pools = state;
    GArray *rows = ARENA_ROWS(report->arena, pool_row);
    GArray *starved = ARENA_ROWS(report->arena, starved_row);
    struct amount most = {0};

    end_epoch(pools);
    FOR_EACH_ROW (const struct process_row, process, report->processes) {
        const struct process_pool *pool =
            g_hash_table_lookup(pools->processes, &(struct site_key){process->key});
        const char *label = report_process_label(report, process->key);

        if (!pool || !pool->readings)
            continue;
        g_array_append_vals(rows, pool->rows->data, pool->rows->len);
        add_summary(report, pool, label);
        saturating_add(&most.count, pool->most.threads);
        if (!pool->starvation.starved_ns)
            continue;

        struct starved_row row = explain(report, pool);

        g_array_append_val(starved, row);
        report_add_line(report, "Starvation", "%s", row.text);
        list_rows(report, pool->rows, label);
    }
    if (rows->len)
        report_compare_sum(report, &diff, most);
    report_add_table(report, &pool_table, rows);
    report_add_table(report, &starved_table, starved);
}

const struct analysis pool_analysis = {
    .modes = MODE_REQUESTS | MODE_TIMELINE,
    .subject = "thread pool",
    .view = "Blocking",
    .kinds = KIND(EVENT_POOL) | KIND(EVENT_PROGRESS) | BLOCKED_EVENTS,
    .size = sizeof(struct pools),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .tables = {&pool_table},
};
