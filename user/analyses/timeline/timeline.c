#include "timeline.h"

#include "analysis.h"
#include "span_facts.h"

struct life {
    struct site_key key; /* its thread alone */
    struct life_row row;
};

struct timeline {
    struct recording *recording;
    GHashTable *lives;
    struct sites *blocked, *wakers, *runs; /* their details are a state, a waker and a core */
    GArray *cores;                         /* struct core_row, by their numbers */
    struct lanes *lanes;
    struct span_facts facts;
};

// clang-format off
const struct table_type lives_table = {
    "timeline", "timeline.threads", "Thread states",
    {{"tid", "Thread", UNIT_ID, FIELD(life_row, tid)},
     {"name", "Name", UNIT_WORD, FIELD(life_row, name)},
     {"running_ns", "Running", UNIT_NS, FIELD(life_row, ns[SPAN_RUNNING])},
     {"runnable_ns", "Runnable", UNIT_NS, FIELD(life_row, ns[SPAN_RUNNABLE])},
     {"blocked_ns", "Blocked", UNIT_NS, FIELD(life_row, blocked_ns)},
     {"lock_ns", "Lock", UNIT_NS, FIELD(life_row, ns[SPAN_LOCK])},
     {"io_ns", "I/O", UNIT_NS, FIELD(life_row, ns[SPAN_IO])},
     {"sleep_ns", "Sleep", UNIT_NS, FIELD(life_row, ns[SPAN_SLEEP])},
     {"collection_ns", "GC", UNIT_NS, FIELD(life_row, ns[SPAN_COLLECTION])},
     {"wait_ns", "Other wait", UNIT_NS, FIELD(life_row, ns[SPAN_WAIT])},
     {"switches", "Switches", UNIT_COUNT, FIELD(life_row, switches)},
     {"pid", "PID", UNIT_PROCESS, FIELD(life_row, pid)}},
    .weight = "running_ns", .keys = {"pid", "tid"}};

const struct table_type cores_table = {
    "cores", "timeline.cores", "Cores",
    {{"cpu", "Core", UNIT_ID, FIELD(core_row, cpu)},
     {"busy_ns", "Busy", UNIT_NS, FIELD(core_row, busy_ns)},
     {"target_ns", "With the target", UNIT_NS, FIELD(core_row, target_ns)},
     {"idle_ns", "Idle", UNIT_NS, FIELD(core_row, idle_ns)},
     {"busy", NULL, UNIT_PERCENT, FIELD(core_row, busy_percent)},
     {"target", NULL, UNIT_PERCENT, FIELD(core_row, target_percent)}},
    .weight = "busy_ns", .is_in_order = true};

static const struct table_type blocked_table = {
    "blocked", "timeline.blocked", "Waits by stack",
    {{"reason", "Reason", UNIT_WORD, FIELD(site_row, type)},
     {"stack", "Stack", UNIT_STACK, FIELD(site_row, stack)},
     {"count", "Times", UNIT_COUNT, FIELD(site_row, amount.count)},
     {"blocked_ns", "Blocked", UNIT_NS, FIELD(site_row, amount.ns)},
     {"pid", "PID", UNIT_PROCESS, FIELD(site_row, pid)}},
    .weight = "blocked_ns", .keys = {"pid", "reason", "stack"}};

static const struct table_type wakers_table = {
    "wakers", "timeline.wakers", "Wakers",
    {{"tid", "Thread", UNIT_ID, FIELD(waker_row, tid)},
     {"name", "Name", UNIT_TEXT, FIELD(waker_row, name)},
     {"waker_tid", "Woken by", UNIT_ID, FIELD(waker_row, waker)},
     {"waker_name", "Waker's name", UNIT_TEXT, FIELD(waker_row, waker_name)},
     {"count", "Times", UNIT_COUNT, FIELD(waker_row, count)},
     {"pid", "PID", UNIT_PROCESS, FIELD(waker_row, pid)}},
    .weight = "count", .keys = {"pid", "tid", "waker_tid"}};

static const struct listing by_thread = {
    "Threads, by the time that they ran", &lives_table, {{"running_ns", "running"},
    {"runnable_ns", "runnable"}, {"lock_ns", "lock"}, {"io_ns", "io"}, {"sleep_ns", "sleep"},
    {"collection_ns", "GC"}, {"wait_ns", "wait"}}, .heading = "thread",
    .subject = "{name} ({tid})"};

static const struct listing by_core = {
    "The busiest cores", &cores_table, {{"busy", "busy"}, {"target", "target"}}, .heading = "core",
    .subject = "{cpu}", .is_ranked = true};

static const struct listing by_waker = {
    "Who woke whom", &wakers_table, {{"count", "times"}},
    .subject = "{waker_name} ({waker_tid}) woke {name} ({tid})"};
// clang-format on

static void init(void *state)
{
    struct timeline *timeline = state;
    struct recording *recording = timeline->recording;

    *timeline = (struct timeline){recording,
                                  site_set_new(recording),
                                  sites_new(recording),
                                  sites_new(recording),
                                  sites_new(recording),
                                  ARENA_ROWS(recording->arena, core_row),
                                  lanes_new(recording->arena),
                                  span_facts_new(recording)};
}

static struct core_row *core_in(GArray *cores, uint32_t cpu)
{
    g_array_set_size(cores, MAX(cores->len, cpu + 1));
    return &g_array_index(cores, struct core_row, cpu);
}

static void add_thread_span(struct timeline *timeline, const struct event *event)
{
    const struct event_span *span = &event->span;
    struct amount amount = {.count = !span->is_continued, .ns = span->ns};
    uint32_t pid = event->pid, asked = labels_of_event(timeline->recording->labels, event);
    uint32_t thread = labels_with_thread(timeline->recording->labels, 0, event->tid);
    struct life *life =
        site_set_get(timeline->lives, (struct site_key){pid, thread}, sizeof(*life));

    saturating_add(&life->row.ns[span->state], span->ns);
    life->row.switches += span->state == SPAN_RUNNING && !span->is_continued;
    if (span->state == SPAN_RUNNING)
        sites_add(timeline->runs, (struct site_key){pid, asked, .detail = span->cpu}, amount);
    if (span->state >= SPAN_LOCK)
        sites_add(timeline->blocked,
                  (struct site_key){pid, asked, NO_TYPE, span->stack, span->state}, amount);
    if (span->waker)
        sites_add(timeline->wakers, (struct site_key){pid, thread, .detail = span->waker},
                  (struct amount){.count = 1});
}

static bool has_lanes(const struct timeline *timeline)
{
    return timeline->recording->follows_activity || timeline->recording->keeps_facts;
}

static void add_span(struct timeline *timeline, struct event event)
{
    struct event_span *span = &event.span;
    uint64_t whole_ns = span->ns;

    if (!recording_clip(timeline->recording, &event.time_ns, &span->ns) || !span->ns)
        return;
    span->busy_ns = part_of(span->busy_ns, span->ns, whole_ns);
    if (span->state == SPAN_CORE) {
        saturating_add(&core_in(timeline->cores, span->cpu)->watched_ns, span->ns);
        saturating_add(&core_in(timeline->cores, span->cpu)->busy_ns, span->busy_ns);
    } else {
        add_thread_span(timeline, &event);
    }
    if (has_lanes(timeline))
        lanes_add_span(timeline->lanes, &event);
    if (timeline->recording->keeps_facts)
        span_facts_add(&timeline->facts, timeline->recording, &event);
}

static void add_window(struct timeline *timeline, const struct event *event)
{
    struct lane_window window = {event->pid, event->tid, event->window.begin_ns,
                                 saturating_span(event->window.begin_ns, event->time_ns)};

    if (!has_lanes(timeline) || timeline->lanes->has_more_windows ||
        !recording_clip(timeline->recording, &window.begin_ns, &window.ns))
        return;
    window.id = name_table_intern(timeline->recording->names, event->window.id);
    lanes_add_window(timeline->lanes, &window);
}

static void consume(void *timeline, const struct event *event)
{
    if (event->kind == EVENT_SPAN)
        add_span(timeline, *event);
    else
        add_window(timeline, event);
}

/* Returns their sums. */
static struct life_row add_threads(const struct timeline *timeline, struct report *report)
{
    GArray *rows = ARENA_ROWS(report->arena, life_row);
    struct life_row total = {0};

    FOR_EACH_KEY (struct life, life, timeline->lives) {
        struct life_row row = life->row;

        row.pid = life->key.pid;
        row.tid = site_key_tid(timeline->recording, life->key);
        if (!filter_keeps_thread(report->filter, row.pid, row.tid))
            continue;
        row.name = threads_name(timeline->recording->threads, row.pid, row.tid);
        for (int state = 0; state < SPAN_THREAD_STATES; state++) {
            saturating_add(&row.blocked_ns, state >= SPAN_LOCK ? row.ns[state] : 0);
            saturating_add(&total.ns[state], row.ns[state]);
        }
        total.switches += row.switches;
        g_array_append_val(rows, row);
    }
    rows_sort(rows, KEY(life_row, ns[SPAN_RUNNING], LARGEST_FIRST),
              KEY(life_row, pid, SMALLEST_FIRST), KEY(life_row, tid, SMALLEST_FIRST));
    report_add_table(report, &lives_table, rows);
    report_add_listing(report, &by_thread, rows, 0);
    return total;
}

/* The kernel counts idle time in coarse steps, so it can show less than the target alone ran. */
static void add_cores(const struct timeline *timeline, struct report *report)
{
    g_autoptr(GArray) all = ROWS_OF(core_row);
    GArray *rows = ARENA_ROWS(report->arena, core_row);

    g_array_append_vals(all, timeline->cores->data, timeline->cores->len);
    FOR_EACH_KEY (struct site, run, timeline->runs->set) {
        if (filter_keeps_thread(report->filter, run->key.pid,
                                site_key_tid(timeline->recording, run->key)))
            saturating_add(&core_in(all, (uint32_t)run->key.detail)->target_ns, run->amount.ns);
    }
    for (guint cpu = 0; cpu < all->len; cpu++) {
        struct core_row row = g_array_index(all, struct core_row, cpu);

        row.cpu = cpu;
        row.busy_ns = MAX(row.busy_ns, row.target_ns);
        row.watched_ns = MAX(row.watched_ns, row.busy_ns);
        row.idle_ns = row.watched_ns - row.busy_ns;
        row.busy_percent = percent_of(row.busy_ns, row.watched_ns);
        row.target_percent = percent_of(row.target_ns, row.watched_ns);
        if (row.watched_ns)
            g_array_append_val(rows, row);
    }
    report_add_table(report, &cores_table, rows);
    report_add_listing(report, &by_core, rows, 0);
}

static void add_blocked(const struct timeline *timeline, struct report *report)
{
    GArray *rows = ARENA_ROWS(report->arena, site_row);

    FOR_EACH_KEY (struct site, site, timeline->blocked->set) {
        struct site_key key = site->key;
        struct site_row row = {key.pid, key.stack, span_state_names[key.detail], site->amount};

        if (filter_keeps(report->filter, key))
            g_array_append_val(rows, row);
    }
    site_rows_join(rows, report->names);
    report_add_table(report, &blocked_table, rows);
}

static int compare_wakers(const void *left, const void *right)
{
    const struct waker_row *a = left, *b = right;

    if (a->count != b->count)
        return order_of(b->count, a->count);
    return memcmp(a, b, offsetof(struct waker_row, waker) + sizeof(a->waker));
}

static void add_wakers(const struct timeline *timeline, struct report *report)
{
    const struct threads *threads = timeline->recording->threads;
    GArray *rows = ARENA_ROWS(report->arena, waker_row);

    FOR_EACH_KEY (struct site, site, timeline->wakers->set) {
        uint32_t pid = site->key.pid, tid = site_key_tid(timeline->recording, site->key);
        uint32_t waker = (uint32_t)site->key.detail;
        struct waker_row row = {pid,
                                tid,
                                waker,
                                threads_name(threads, pid, tid),
                                threads_name(threads, pid, waker),
                                site->amount.count};

        if (filter_keeps_thread(report->filter, pid, tid))
            g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_wakers);
    report_add_table(report, &wakers_table, rows);
    report_add_listing(report, &by_waker, rows, 0);
}

static void tabulate(void *state, struct report *report)
{
    struct timeline *timeline = state;
    struct life_row total = add_threads(timeline, report);

    add_cores(timeline, report);
    add_blocked(timeline, report);
    add_wakers(timeline, report);
    report_add_line(
        report, "Threads",
        "%s: %.2f running and %.2f waiting for a core on average, of %u cores; %s switches",
        human_count(report_rows(report, &lives_table)->len).text,
        percent_of(total.ns[SPAN_RUNNING], report->duration_ns) / 100,
        percent_of(total.ns[SPAN_RUNNABLE], report->duration_ns) / 100,
        report_rows(report, &cores_table)->len, human_count(total.switches).text);
    report->effect_of_loss =
        "Waits are missing, and a thread keeps its state until its next record.";
    g_hash_table_insert(report->details, (void *)&lives_table, timeline->lanes);
}

static void break_down(void *state, struct report *report)
{
    span_facts_break_down(&((struct timeline *)state)->facts, report);
}

const struct analysis timeline_analysis = {
    .modes = MODE_TIMELINE,
    .subject = "timeline",
    .view = "Threads",
    .kinds = KIND(EVENT_SPAN) | KIND(EVENT_WINDOW_END),
    .size = sizeof(struct timeline),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&lives_table, &cores_table, &blocked_table, &wakers_table},
};
