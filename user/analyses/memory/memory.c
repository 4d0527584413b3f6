/* Where each process's memory is, over time. */
#include "analysis.h"

#include <allocbpf/units.h>

#define MAX_ROWS 5000 /* of a process. Then every other is dropped */
#define PROCESSES_IN_SUMMARY 3
#define NOTABLE_PERCENT 2
#define LEAST_SUSPECT_BYTES (128 * MIB)

struct memory_row {
    uint32_t pid;
    uint64_t time_ns, rss_bytes, limit_bytes;
    uint64_t bytes[MEMORY_PARTS];
    struct sizes generations;
};

struct process_memory {
    struct site_key key; /* its process alone */
    GArray *rows;        /* struct memory_row: every `stride`th reading, and the last */
    uint64_t readings, stride, limit_bytes;
};

struct memories {
    struct recording *recording;
    GHashTable *processes;
};

// clang-format off
#define PART(key, label, part) {key "_bytes", label, UNIT_BYTES, FIELD(memory_row, bytes[part])}

static const struct table_type memory_table = {
    "memory", "memory", "Memory",
    {{"pid", "PID", UNIT_PROCESS, FIELD(memory_row, pid)},
     {"time_ns", "Time", UNIT_MOMENT, FIELD(memory_row, time_ns)},
     {"rss_bytes", "Resident", UNIT_BYTES, FIELD(memory_row, rss_bytes)},
     {"limit_bytes", "Limit", UNIT_BYTES, FIELD(memory_row, limit_bytes)},
     PART("managed", "Managed", MEMORY_MANAGED),
     PART("native", "Native", MEMORY_NATIVE), PART("code", "JIT code", MEMORY_CODE),
     PART("loader", "Loader", MEMORY_LOADER), PART("stack", "Stacks", MEMORY_STACKS),
     PART("file", "Files", MEMORY_FILES), PART("fragmented", "Fragmented", MEMORY_FRAGMENTED),
     {"generation_bytes", "", UNIT_SIZES, FIELD(memory_row, generations)}},
    .advice = "record a process with -p, -n or a command"};

static const char *const part_names[MEMORY_PARTS] = {
    [MEMORY_MANAGED] = "managed", [MEMORY_CODE] = "JIT code", [MEMORY_LOADER] = "loader heaps",
    [MEMORY_NATIVE] = "native", [MEMORY_STACKS] = "stacks", [MEMORY_FILES] = "files",
    [MEMORY_GEN0] = "gen 0", [MEMORY_GEN1] = "gen 1", [MEMORY_GEN2] = "gen 2",
    [MEMORY_LOH] = "LOH", [MEMORY_POH] = "POH"};
// clang-format on

static void init(void *state)
{
    struct memories *memories = state;

    memories->processes = site_set_new(memories->recording);
}

static struct memory_row row_of(const struct event *event, uint64_t limit_bytes)
{
    struct memory_row row = {event->pid, event->time_ns, .limit_bytes = limit_bytes,
                             .rss_bytes = memory_resident_bytes(&event->memory)};

    for (int part = 0; part < MEMORY_PARTS; part++)
        row.bytes[part] = (uint64_t)event->memory.pages[part] * MEMORY_PAGE_BYTES;
    memcpy(row.generations.bytes, &row.bytes[MEMORY_GEN0], sizeof(row.generations.bytes));
    return row;
}

static void consume(void *state, const struct event *event)
{
    const struct memories *memories = state;
    struct process_memory *own =
        site_set_get(memories->processes, (struct site_key){event->pid}, sizeof(*own));

    if (event->kind == EVENT_MEMORY_LIMIT)
        own->limit_bytes = event->limit_bytes;
    if (event->kind != EVENT_MEMORY || !recording_keeps_time(memories->recording, event->time_ns))
        return;

    struct memory_row row = row_of(event, own->limit_bytes);

    if (!own->rows) {
        own->rows = ARENA_ROWS(memories->recording->arena, memory_row);
        own->stride = 1;
    }
    if (own->readings && (own->readings - 1) % own->stride)
        own->rows->len--;
    if (own->rows->len == MAX_ROWS) {
        for (guint i = 0; i < MAX_ROWS / 2; i++)
            g_array_index(own->rows, struct memory_row, i) =
                *(struct memory_row *)row_at(own->rows, 2 * i);
        g_array_set_size(own->rows, MAX_ROWS / 2);
        own->stride *= 2;
    }
    own->readings++;
    g_array_append_val(own->rows, row);
}

/* "managed 300 MiB, native 60.0 MiB", the largest first. */
static void list_parts(struct report *report, const struct memory_row *row, int first, int end)
{
    uint64_t left[MEMORY_PARTS], whole = 0;

    memcpy(left, row->bytes, sizeof(left));
    for (int part = first; part < end; part++)
        whole += left[part];
    for (const char *separator = "";; separator = ", ") {
        int most = first;

        for (int part = first; part < end; part++)
            most = left[part] > left[most] ? part : most;
        if (percent_of(left[most], whole) < NOTABLE_PERCENT)
            return;
        report_extend_line(report, "%s%s %s", separator, part_names[most],
                           human_bytes((double)left[most]).text);
        left[most] = 0;
    }
}

static void summarize(struct report *report, const GArray *rows)
{
    const struct memory_row *first = row_at(rows, 0), *last = row_at(rows, rows->len - 1);
    const char *process = report_process_label(report, last->pid);
    int64_t change = (int64_t)(last->rss_bytes - first->rss_bytes);
    uint64_t native_bytes = last->bytes[MEMORY_NATIVE];

    report_add_line(report, "Memory", "%s%s%s resident", process ? process : "",
                    process ? ": " : "", human_bytes((double)last->rss_bytes).text);
    if (percent_of((uint64_t)ABS(change), first->rss_bytes) >= NOTABLE_PERCENT)
        report_extend_line(report, " (%s)", human_change(UNIT_BYTES, change).text);
    if (last->limit_bytes)
        report_extend_line(report, ", with a limit of %s",
                           human_bytes((double)last->limit_bytes).text);
    report_extend_line(report, ": ");
    list_parts(report, last, 0, RESIDENT_PARTS);
    if (!last->bytes[MEMORY_MANAGED])
        return;
    report_add_line(report, "", "the GC has ");
    list_parts(report, last, MEMORY_GEN0, MEMORY_POH + 1);
    if (last->bytes[MEMORY_FRAGMENTED])
        report_extend_line(report, "; %s of that is gaps",
                           human_bytes((double)last->bytes[MEMORY_FRAGMENTED]).text);
    if (native_bytes >= MAX(last->rss_bytes / 2, LEAST_SUSPECT_BYTES) &&
        !(report->modes & MODE_NATIVE))
        report_add_line(report, "", "most of it is native: --native shows where that grows");
}

static int compare_sizes(const void *left, const void *right)
{
    const GArray *a = *(GArray *const *)left, *b = *(GArray *const *)right;

    return order_of(((const struct memory_row *)row_at(b, b->len - 1))->rss_bytes,
                    ((const struct memory_row *)row_at(a, a->len - 1))->rss_bytes);
}

static const struct diff_type diff = {.path = "memory",
                                      .sums = {{"rss_bytes", MEASURE_BYTES, .label = "Resident"}},
                                      .scaling = SCALING_NONE,
                                      .least_error = 0.1};

static void tabulate(void *state, struct report *report)
{
    const struct memories *memories = state;
    GArray *rows = ARENA_ROWS(report->arena, memory_row);
    g_autoptr(GPtrArray) each = g_ptr_array_new();
    struct amount last = {0};

    FOR_EACH_ROW (const struct process_row, process, report->processes) {
        const struct process_memory *own =
            g_hash_table_lookup(memories->processes, &(struct site_key){process->key});

        if (!own || !own->rows)
            continue;
        g_array_append_vals(rows, own->rows->data, own->rows->len);
        g_ptr_array_add(each, own->rows);
        saturating_add(&last.bytes,
                       g_array_index(rows, struct memory_row, rows->len - 1).rss_bytes);
    }
    if (rows->len)
        report_compare_sum(report, &diff, last);
    g_ptr_array_sort(each, compare_sizes);
    for (guint i = 0; i < MIN(each->len, PROCESSES_IN_SUMMARY); i++)
        summarize(report, each->pdata[i]);
    if (rows->len || !report->processes->len)
        report_add_table(report, &memory_table, rows);
}

const struct analysis memory_analysis = {
    .subject = "readings of memory",
    .view = "Memory",
    .kinds = KIND(EVENT_MEMORY) | KIND(EVENT_MEMORY_LIMIT),
    .size = sizeof(struct memories),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .tables = {&memory_table},
};
