/* The tables of --contention and --timeline. */
#include "human.h"
#include "tables.h"

static json_t *waiter_of(const struct report *report, const struct waiter_row *row,
                         const char *name, json_t *more)
{
    json_object_update_new(
        more, json_pack("{ss sI sI sI sI}", "name", name, "count", integer(row->amount.count),
                        "wait_ns", integer(row->amount.bytes), "longest_ns",
                        integer(row->longest_ns), "pid", integer(report_pid(report, row->pid))));
    return more;
}

static json_t *resources_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->contention.resources->len; i++) {
        const struct waiter_row *row =
            &g_array_index(report->contention.resources, struct waiter_row, i);
        g_autofree char *name = human_resource(row->name, row->id);

        json_array_append_new(list,
                              waiter_of(report, row, name, json_pack("{ss}", "type", row->name)));
    }
    return list;
}

static GArray *resource_sites_of(const struct report *report)
{
    return g_array_ref(report->contention.resource_sites);
}

static json_t *waiters_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->contention.threads->len; i++) {
        const struct waiter_row *row =
            &g_array_index(report->contention.threads, struct waiter_row, i);

        json_array_append_new(
            list, waiter_of(report, row, row->name, json_pack("{sI}", "tid", integer(row->id))));
    }
    return list;
}

static json_t *waiting_methods_of(const struct report *report)
{
    const GArray *rows = report->contention.sites.methods;
    json_t *list = json_array();

    for (guint i = 0; i < rows->len; i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);

        json_array_append_new(list, json_pack("{ss sI sI sI sI}", "name", row->name, "self_ns",
                                              integer(row->self.bytes), "total_ns",
                                              integer(row->total.bytes), "self_count",
                                              integer(row->self.count), "total_count",
                                              integer(row->total.count)));
    }
    return list;
}

static json_t *lives_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->timeline.threads->len; i++) {
        const struct life_row *row = &g_array_index(report->timeline.threads, struct life_row, i);
        json_t *object = json_pack("{sI sI ss sI sI}", "pid", integer(report_pid(report, row->pid)),
                                   "tid", integer(row->tid), "name", row->name, "blocked_ns",
                                   integer(row->blocked_ns), "switches", integer(row->switches));

        for (int state = 0; state < SPAN_THREAD_STATES; state++) {
            g_autofree char *key = g_strconcat(span_state_names[state], "_ns", NULL);

            json_object_set_new(object, key, json_integer(integer(row->ns[state])));
        }
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *cores_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->timeline.cores->len; i++) {
        const struct core_row *row = &g_array_index(report->timeline.cores, struct core_row, i);

        json_array_append_new(list,
                              json_pack("{sI sI sI sI}", "cpu", integer(row->cpu), "busy_ns",
                                        integer(row->busy_ns), "target_ns", integer(row->target_ns),
                                        "idle_ns", integer(row->watched_ns - row->busy_ns)));
    }
    return list;
}

static json_t *blocked_of(const struct report *report)
{
    return json_sites(report, report->timeline.blocked, "reason", "blocked_ns");
}

static json_t *wakers_of(const struct report *report)
{
    json_t *list = json_array();

    for (guint i = 0; i < report->timeline.wakers->len; i++) {
        const struct waker_row *row = &g_array_index(report->timeline.wakers, struct waker_row, i);

        json_array_append_new(list,
                              json_pack("{sI ss sI ss sI sI}", "tid", integer(row->tid), "name",
                                        row->name, "waker_tid", integer(row->waker), "waker_name",
                                        row->waker_name, "count", integer(row->count), "pid",
                                        integer(report_pid(report, row->pid))));
    }
    return list;
}

static bool has_contention(const struct report *report)
{
    return report->modes & MODE_CONTENTION;
}

static bool has_timeline(const struct report *report)
{
    return report->modes & MODE_TIMELINE;
}

// clang-format off
const struct table resources_table = {
    "contention", "Locks", "waits", "record with --contention", has_contention, resources_of,
    {{"name", "Lock", UNIT_TEXT},
     {"count", "Waits", UNIT_COUNT},
     {"wait_ns", "Waited", UNIT_NS},
     {"longest_ns", "Longest", UNIT_NS},
     {"type", "Type", UNIT_TYPE},
     {"pid", "PID", UNIT_ID}},
    METRIC_WAIT, resource_sites_of};

const struct table waiters_table = {
    "waiters", "Waits by thread", "waits", "record with --contention", has_contention, waiters_of,
    {{"tid", "Thread", UNIT_ID},
     {"name", "Name", UNIT_TEXT},
     {"count", "Waits", UNIT_COUNT},
     {"wait_ns", "Waited", UNIT_NS},
     {"longest_ns", "Longest", UNIT_NS},
     {"pid", "PID", UNIT_ID}}};

const struct table waits_table = {
    "waits", "Waits by method", "waits", "record with --contention", has_contention,
    waiting_methods_of,
    {{"name", "Method", UNIT_METHOD},
     {"self_ns", "Own time", UNIT_NS},
     {"total_ns", "With callees", UNIT_NS},
     {"self_count", "Own waits", UNIT_COUNT},
     {"total_count", "With callees", UNIT_COUNT}},
    METRIC_WAIT};

const struct table lives_table = {
    "timeline", "Thread states", "timeline", "record with --timeline", has_timeline, lives_of,
    {{"tid", "Thread", UNIT_ID},
     {"name", "Name", UNIT_WORD},
     {"running_ns", "Running", UNIT_NS},
     {"runnable_ns", "Runnable", UNIT_NS},
     {"blocked_ns", "Blocked", UNIT_NS},
     {"lock_ns", "Lock", UNIT_NS},
     {"io_ns", "I/O", UNIT_NS},
     {"sleep_ns", "Sleep", UNIT_NS},
     {"collection_ns", "Collection", UNIT_NS},
     {"wait_ns", "Other wait", UNIT_NS},
     {"switches", "Switches", UNIT_COUNT},
     {"pid", "PID", UNIT_ID}}};

const struct table cores_table = {
    "cores", "Cores", "timeline", "record with --timeline", has_timeline, cores_of,
    {{"cpu", "Core", UNIT_ID},
     {"busy_ns", "Busy", UNIT_NS},
     {"target_ns", "With the target", UNIT_NS},
     {"idle_ns", "Idle", UNIT_NS}}};

const struct table blocked_table = {
    "blocked", "Blocked", "timeline", "record with --timeline", has_timeline, blocked_of,
    {{"reason", "Reason", UNIT_WORD},
     {"stack", "Stack", UNIT_STACK},
     {"count", "Times", UNIT_COUNT},
     {"blocked_ns", "Blocked", UNIT_NS},
     {"pid", "PID", UNIT_ID}}};

const struct table wakers_table = {
    "wakers", "Wakers", "timeline", "record with --timeline", has_timeline, wakers_of,
    {{"tid", "Thread", UNIT_ID},
     {"name", "Name", UNIT_TEXT},
     {"waker_tid", "Woken by", UNIT_ID},
     {"waker_name", "Name", UNIT_TEXT},
     {"count", "Times", UNIT_COUNT},
     {"pid", "PID", UNIT_ID}}};
// clang-format on
