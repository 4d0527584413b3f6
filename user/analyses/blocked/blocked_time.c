#include "blocked_time.h"

#include "pool_workers.h"
#include "word_keys.h"

#include <allocbpf/units.h>

#define LEAST_SLACK_NS (500 * NS_PER_MS) /* attaching and stopping take time */
#define BLOCKED_STATES (SPAN_THREAD_STATES - SPAN_LOCK)

struct thread_time {
    struct site_key key; /* with its thread. Its detail is a set of labels with its route */
    uint64_t ns[BLOCKED_STATES], count[BLOCKED_STATES];
    uint64_t end_ns;
};

static const char *const group_names[THREAD_GROUPS] = {"pool", "dedicated", "parked"};

GHashTable *blocked_time_new(const struct recording *recording)
{
    return site_set_new(recording);
}

/* A log may have both. Spans are exact, but only polls know the route. */
bool blocked_time_counts(const struct recording *recording, const struct event *event)
{
    bool prefers_polls = !(recording->log.modes & MODE_TIMELINE) ||
                         rules_have_filter(recording->rules, FILTER_ROUTE);

    return span_is_blocked(&event->span) && prefers_polls == (event->kind == EVENT_BLOCKED);
}

void blocked_time_add(GHashTable *time, const struct recording *recording,
                      const struct event *event)
{
    uint64_t time_ns = event->time_ns, ns = event->span.ns;

    if (!blocked_time_counts(recording, event) || !recording_clip(recording, &time_ns, &ns) || !ns)
        return;

    struct site_key key = site_key_with_thread(recording, event);

    key.detail = labels_route_of_event(recording->labels, event);

    struct thread_time *cell = site_set_get(time, key, sizeof(*cell));

    saturating_add(&cell->ns[event->span.state - SPAN_LOCK], ns);
    cell->count[event->span.state - SPAN_LOCK] += !event->span.is_continued;
    cell->end_ns = MAX(cell->end_ns, time_ns + ns);
}

void blocked_time_add_all(GHashTable *time, GHashTable *more)
{
    FOR_EACH_KEY (struct thread_time, from, more) {
        struct thread_time *cell = site_set_get(time, from->key, sizeof(*cell));

        for (int i = 0; i < BLOCKED_STATES; i++) {
            saturating_add(&cell->ns[i], from->ns[i]);
            cell->count[i] += from->count[i];
        }
        cell->end_ns = MAX(cell->end_ns, from->end_ns);
    }
}

/* NULL outside requests. */
static const char *route_of(const struct recording *recording, struct site_key key)
{
    return labels_at(recording->labels, (uint32_t)key.detail)->values[LABEL_ROUTE];
}

static void *thread_key(const struct recording *recording, struct site_key key)
{
    return GSIZE_TO_POINTER(
        event_thread(&(struct event){.pid = key.pid, .tid = site_key_tid(recording, key)}));
}

/* thread_key -> its struct thread_time that ends last. The caller owns the result. */
static GHashTable *last_of_each_thread(GHashTable *time, const struct recording *recording)
{
    GHashTable *lasts = g_hash_table_new(hash_word, NULL);

    FOR_EACH_KEY (struct thread_time, cell, time) {
        void *thread = thread_key(recording, cell->key);
        const struct thread_time *last = g_hash_table_lookup(lasts, thread);

        if (!last || last->end_ns < cell->end_ns)
            g_hash_table_insert(lasts, thread, cell);
    }
    return lasts;
}

/* A wait for a lock or a task that never ends is a hang, unless Main waits for the whole program.
 * A launch's threads begin late, and its one long sleep may be what the user is looking for. */
static bool is_parked(const struct report *report, const struct thread_time *cell,
                      struct wait_frames frames)
{
    bool is_launch = report->recording->settings.is_launch;
    uint64_t ns = 0, waits = 0;
    uint64_t slack_ns = MIN(MAX(report->duration_ns / 10, LEAST_SLACK_NS), report->duration_ns / 2);

    for (int i = 0; i < BLOCKED_STATES; i++) {
        saturating_add(&ns, cell->ns[i]);
        waits += cell->count[i];
    }
    if (cell->ns[0] || (is_launch && (cell->ns[SPAN_SLEEP - SPAN_LOCK] || frames.is_in_main)) ||
        (frames.is_sync_over_async && !frames.is_in_main))
        return false;
    /* Mono wakes a thread for each GC, and then it waits again. */
    return waits <= 1 + 2 * cell->count[SPAN_COLLECTION - SPAN_LOCK] &&
           ns >= (is_launch ? report->duration_ns / 2 : report->duration_ns - slack_ns) &&
           cell->end_ns + slack_ns >= report->start_ns + report->duration_ns;
}

/* THREAD_GROUPS if it is idle. */
static enum thread_group group_of(const struct report *report, struct site_key key,
                                  const char *route, struct wait_frames frames, GHashTable *lasts)
{
    const struct recording *recording = report->recording;
    const char *thread = threads_name(recording->threads, key.pid, site_key_tid(recording, key));
    const struct thread_time *last = g_hash_table_lookup(lasts, thread_key(recording, key));

    if (frames.is_idle)
        return THREAD_GROUPS;
    if (route || thread_is_pool_worker(thread))
        return GROUP_POOL;
    if (frames.is_idle_if_apart)
        return THREAD_GROUPS;
    return last && last->key.stack == key.stack && !route_of(recording, last->key) &&
                   is_parked(report, last, frames)
               ? GROUP_PARKED
               : GROUP_DEDICATED;
}

struct route_part {
    const char *method, *route;
    uint32_t line;
    uint64_t ns;
};

static struct sort_key by_line[] = {
    KEY(route_part, method, ALPHABETICAL), KEY(route_part, line, SMALLEST_FIRST), {0}};

static void add_part(void *sum, const void *more)
{
    saturating_add(&((struct route_part *)sum)->ns, ((const struct route_part *)more)->ns);
}

/* A line that many routes share gets the one that has most of its time, if any has. */
static void add_lines(struct report *report, const struct sites *sites, enum wait_kind kind,
                      enum thread_group group, GArray *rows)
{
    GArray *lines = line_rows_of_ticks(report, sites, 0);
    g_autoptr(GArray) parts = ROWS_OF(route_part);
    g_autoptr(GTree) heaviest = g_tree_new_with_data(rows_compare, by_line);

    FOR_EACH_KEY (struct site, site, sites->set) {
        struct located_frame frame = name_table_charged(report->names, site->key.stack, NULL);
        struct route_part part = {frame.name, route_of(report->recording, site->key),
                                  frame.location->line, site->amount.ns};

        if (part.route)
            g_array_append_val(parts, part);
    }
    rows_join(parts, rows_compare,
              ORDER(by_line[0], by_line[1], KEY(route_part, route, ALPHABETICAL)), add_part);
    rows_sort(parts, KEY(route_part, ns, SMALLEST_FIRST));
    FOR_EACH_ROW (struct route_part, part, parts)
        g_tree_insert(heaviest, part, part);
    FOR_EACH_ROW (const struct line_row, line, lines) {
        const struct route_part *part =
            g_tree_lookup(heaviest, &(struct route_part){line->method, .line = line->source.line});
        struct blocked_line row = {*line, kind, group_names[group],
                                   part && part->ns > line->amount.ns / 2 ? part->route : ""};

        row.line.type = wait_kind_names[kind];
        g_array_append_val(rows, row);
    }
}

static void add_rows(struct report *report, const struct sites *sites, enum wait_kind kind,
                     enum thread_group group, struct blocked_rows *rows)
{
    add_lines(report, sites, kind, group, rows->lines);
    FOR_EACH_KEY (struct site, site, sites->set) {
        struct site_row row = {site->key.pid, site->key.stack,
                               name_table_intern(report->recording->names, wait_kind_names[kind]),
                               site->amount,
                               .labels = site_labels_of(report->recording, site->key)};

        g_array_append_val(rows->sites, row);
        saturating_add(&rows->ns, row.amount.ns);
    }
}

void blocked_time_tabulate(GHashTable *time, struct report *report,
                           struct blocked_rows groups[static THREAD_GROUPS])
{
    g_autoptr(GHashTable) lasts = last_of_each_thread(time, report->recording);
    g_autofree struct sites *sorted = g_new0(struct sites, (size_t)THREAD_GROUPS * WAIT_KINDS);

    for (int i = 0; i < THREAD_GROUPS * WAIT_KINDS; i++)
        sorted[i].set = g_hash_table_new_full(site_key_hash, site_keys_equal, g_free, NULL);
    FOR_EACH_KEY (struct thread_time, cell, time) {
        if (!filter_keeps(report->filter, cell->key))
            continue;

        struct wait_frames frames = wait_frames_of(report->recording->names, cell->key.stack);
        enum thread_group group =
            group_of(report, cell->key, route_of(report->recording, cell->key), frames, lasts);

        for (int i = 0; i < BLOCKED_STATES && group < THREAD_GROUPS; i++) {
            if (cell->ns[i])
                sites_add(&sorted[group * WAIT_KINDS + wait_kind_of(frames, SPAN_LOCK + i)],
                          cell->key, (struct amount){.count = cell->count[i], .ns = cell->ns[i]});
        }
    }
    for (int group = 0; group < THREAD_GROUPS; group++) {
        groups[group] = (struct blocked_rows){ARENA_ROWS(report->arena, blocked_line),
                                              ARENA_ROWS(report->arena, site_row)};
        for (int kind = 0; kind < WAIT_KINDS; kind++) {
            add_rows(report, &sorted[group * WAIT_KINDS + kind], kind, group, &groups[group]);
            g_hash_table_unref(sorted[group * WAIT_KINDS + kind].set);
        }
        rows_sort(groups[group].lines, KEY(line_row, amount, HEAVIEST_FIRST));
    }
}

/* Its detail is its state. The context is from last_of_each_thread. */
static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing lines = {"blocking", {{"blocked_ns", FACT_NS}}};
    static const struct placing parked = {"parked", {{"blocked_ns", FACT_NS}}};
    static const struct placing methods = {"blocking-methods",
                                           {{"self_ns", FACT_NS}, {"total_ns", FACT_NS, true}}};
    const struct report *report = breakdown->report;
    const char *route = site_key_route(report->recording, key);
    struct wait_frames frames = wait_frames_of(report->recording->names, key.stack);
    enum thread_group group = group_of(report, key, route, frames, breakdown->context);

    if (group == THREAD_GROUPS || (group == GROUP_PARKED) != !breakdown->type->metrics[0])
        return;

    enum wait_kind kind = wait_kind_of(frames, (enum span_state)key.detail);
    struct blocked_line row = {line_row_at(report, key, false), kind, group_names[group], route};

    row.line.type = wait_kind_names[kind];
    breakdown_keep(breakdown, row.line.type, 0);
    breakdown_place(breakdown, group == GROUP_PARKED ? &parked : &lines, row);
    if (group != GROUP_PARKED)
        breakdown_place_method(breakdown, &methods);
}

void blocked_time_break_down(GHashTable *time, struct report *report, const struct facts *counted,
                             const struct facts *polls)
{
    static const struct breakdown_type blocked = {"blocked", BY_WORK, place, {"blocked"}};
    static const struct breakdown_type parked = {"parked", BY_WORK, place};
    static const struct breakdown_type polled = {
        "blocked", BY_WORK, place, {"blocked"}, .is_for_routes = true};
    g_autoptr(GHashTable) lasts = last_of_each_thread(time, report->recording);

    report_break_down(report, &blocked, counted, lasts);
    report_break_down(report, &parked, counted, lasts);
    report_break_down(report, &polled, polls, lasts);
}
