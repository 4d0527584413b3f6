/* Allocations by window and by site, and whether each came after the warm-up: the table of windows,
 * and the tally that limits are held against. Memory follows the number of window ids that
 * allocate. */
#include "analysis.h"
#include "handoffs.h"
#include "id_changes.h"

struct process_tally {
    uint64_t start_ns, end_ns; /* the end is 0 until it has come */
    uint64_t age_ns;           /* at its start, in a later segment of a recording */
    uint64_t windows;
    bool is_recorded, has_warm_window, have_mixed;
    uint64_t log, windows_in_log; /* the last log that has counted any */
};

/* The window that a thread allocates in. */
struct place {
    const char *id; /* interned; NULL in a log without windows */
    bool is_judged;
    enum window_reach reach;
    uint64_t begin_ns;
    uint64_t number; /* 0 unless a limit is on each window */
};

struct listed_id {
    struct site_key key; /* its process, and as its detail the id */
    uint64_t count;
};

struct entry {
    struct site_key key; /* with its window's label. Its detail has the rest of its place */
    struct place place;  /* of the earliest window with that id */
    struct amount amount;
};

struct windows {
    struct recording *recording;
    uint64_t log;          /* changes with each */
    GHashTable *processes; /* PID -> struct process_tally */
    GHashTable *places;    /* event_thread -> struct place */
    GHashTable *entries;   /* a set, like the next */
    GHashTable *listed;
};

/* All the windows with one id. */
struct window_row {
    const char *id;
    struct amount amount;
    const char *note; /* for people: whether all of them were in the warm-up */
};

// clang-format off
static const struct table_type windows_table = {
    "windows", "windows.allocating", "Windows",
    {{"id", "Window", UNIT_TEXT, FIELD(window_row, id)},
     {"count", "Objects", UNIT_COUNT, FIELD(window_row, amount.count)},
     {"bytes", "Bytes", UNIT_BYTES, FIELD(window_row, amount.bytes)},
     {"note", NULL, UNIT_TEXT, FIELD(window_row, note)}},
    .modes = MODE_WINDOW, .is_in_diff = true, .weight = "bytes", .is_in_order = true};

static const struct table_type cases_table = {
    .columns = {{"id", "", UNIT_TEXT, FIELD(id_row, id)},
                {"count", "", UNIT_COUNT, FIELD(id_row, judged.count)},
                {"bytes", "", UNIT_BYTES, FIELD(id_row, judged.bytes)}},
    .cases = "window"};

static const struct listing in_order = {
    "Windows that allocated, in order", &windows_table, {{"bytes", "bytes"}, {"count", "objects"}},
    .heading = "id", .subject = "{id}{note}", .counts_rest = true};
// clang-format on

static void init(void *state)
{
    struct windows *windows = state;

    windows->processes = arena_map(windows->recording->arena, g_free);
    windows->places = arena_map(windows->recording->arena, g_free);
    windows->entries = site_set_new(windows->recording);
    windows->listed = site_set_new(windows->recording);
}

static struct process_tally *process_of(struct windows *windows, const struct event *event)
{
    struct process_tally *process =
        g_hash_table_lookup(windows->processes, GUINT_TO_POINTER(event->pid));

    if (!process) {
        process = g_memdup2(&(struct process_tally){event->time_ns}, sizeof(*process));
        g_hash_table_insert(windows->processes, GUINT_TO_POINTER(event->pid), process);
    }
    return process;
}

static bool is_warm(const struct windows *windows, const struct process_tally *process,
                    uint64_t time_ns)
{
    return saturating_span(process->start_ns, time_ns) >=
           saturating_span(process->age_ns, windows->recording->rules->warmup_ns);
}

static bool is_window_warm(const struct windows *windows, const struct process_tally *process,
                           uint64_t number, uint64_t begin_ns)
{
    return number > windows->recording->rules->warmup_windows &&
           is_warm(windows, process, begin_ns);
}

static const char *intern_id(const struct windows *windows, const char *id)
{
    return *id ? name_table_intern(windows->recording->names, id) : "";
}

static void enter_window(struct windows *windows, const struct event *event)
{
    const struct event_window *window = &event->window;
    struct place place = {
        intern_id(windows, window->id),
        is_window_warm(windows, process_of(windows, event), window->number, window->begin_ns),
        window->reach <= REACH_ALL ? window->reach : REACH_NONE,
        window->begin_ns,
        windows->recording->rules->window_bytes.is_set ? window->number : 0,
    };

    process_of(windows, event)->has_warm_window |=
        place.is_judged && recording_keeps_time(windows->recording, window->begin_ns);
    g_hash_table_insert(windows->places, GSIZE_TO_POINTER(event_thread(event)),
                        g_memdup2(&place, sizeof(place)));
}

static void add_alloc(struct windows *windows, const struct event *event)
{
    const struct place *known =
        g_hash_table_lookup(windows->places, GSIZE_TO_POINTER(event_thread(event)));
    struct place place =
        known ? *known
              : (struct place){NULL, is_warm(windows, process_of(windows, event), event->time_ns)};
    struct site_key key = site_key_of(windows->recording, event);
    guint count = g_hash_table_size(windows->entries);

    key.labels = known ? labels_with(windows->recording->labels, key.labels, LABEL_WINDOW, place.id)
                       : key.labels;
    key.detail = place.number << 3 | place.reach << 1 | place.is_judged;

    struct entry *entry = site_set_get(windows->entries, key, sizeof(*entry));

    if (g_hash_table_size(windows->entries) > count) {
        entry->place = place;
        process_of(windows, event)->is_recorded = true; /* Mono's logs may not have said so */
    }
    entry->place.begin_ns = MIN(entry->place.begin_ns, place.begin_ns);
    amount_add(&entry->amount, amount_of(&event->alloc));
}

static void add_windows(struct windows *windows, const struct event *event)
{
    const struct event_window_count *counts = &event->windows;
    struct process_tally *process = process_of(windows, event);
    uint64_t known = process->log == windows->log ? process->windows_in_log : counts->before;

    process->have_mixed |= counts->have_mixed;
    process->log = windows->log;
    process->windows_in_log = counts->count;
    if (recording_keeps_time(windows->recording, event->time_ns))
        saturating_add(&process->windows, saturating_span(known, counts->count));
    process->has_warm_window |=
        recording_keeps_time(windows->recording, counts->last_begin_ns) &&
        is_window_warm(windows, process, counts->count, counts->last_begin_ns);
}

static void add_id(struct windows *windows, const struct event *event)
{
    struct site_key key = {event->pid,
                           .detail = (uintptr_t)intern_id(windows, event->window_id.id)};
    struct listed_id *listed = site_set_get(windows->listed, key, sizeof(*listed));

    saturating_add(&listed->count, event->window_id.count);
}

/* Not every log says which processes were only sampled, but most of those have no runtime. */
static void add_process(struct windows *windows, const struct event *event)
{
    const struct event_settings *log = &windows->recording->log;

    if (event->process.is_only_sampled ||
        (!(log->modes & MODE_USDT) && (!(log->modes & MODE_ALLOC) || !*event->process.runtime)))
        return;

    struct process_tally *process = process_of(windows, event);

    process->age_ns = process->is_recorded ? process->age_ns : event->process.age_ns;
    process->is_recorded = true;
    process->end_ns = 0;
}

static uint64_t skips(const struct recording *recording)
{
    bool is_needed = recording->settings.modes & MODE_WINDOW || rules_have_limits(recording->rules);

    return is_needed ? 0 : KIND(EVENT_ALLOC);
}

static void consume(void *state, const struct event *event)
{
    struct windows *windows = state;
    const struct recording *recording = windows->recording;

    if (event->kind == EVENT_SETTINGS) {
        windows->log++;
        if (!(event->settings.modes & MODE_WINDOW))
            g_hash_table_remove_all(windows->places);
    } else if (event->kind == EVENT_PROCESS) {
        add_process(windows, event);
    } else if (event->kind == EVENT_PROCESS_END) {
        process_of(windows, event)->end_ns = event->time_ns;
    } else if (event->kind == EVENT_WINDOW_COUNT) {
        add_windows(windows, event);
    } else if (event->kind == EVENT_WINDOW) {
        enter_window(windows, event);
    } else if (recording_keeps_time(recording, event->time_ns)) {
        (event->kind == EVENT_WINDOW_ID ? add_id : add_alloc)(windows, event);
    }
}

static void count_windows(const struct windows *windows, struct filter *filter, struct tally *tally)
{
    const struct recording *recording = windows->recording;
    const struct rules *rules = windows->recording->rules;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, windows->processes);
    for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
        const struct process_tally *process = value;
        uint64_t end_ns =
            MIN(process->end_ns ? process->end_ns : UINT64_MAX, recording_kept_to_ns(recording));
        bool is_in_time =
            (!rules->to_ns || recording->start_ns + rules->to_ns > process->start_ns) &&
            (!rules->from_ns || recording_kept_from_ns(recording) < end_ns);

        if (!filter_keeps_process(filter, GPOINTER_TO_UINT(pid)))
            continue;
        saturating_add(&tally->windows, process->windows);
        tally->have_mixed |= process->have_mixed;
        if (!process->is_recorded || !is_in_time)
            continue;
        tally->has_process = true;
        tally->is_past_warmup |= recording->settings.modes & MODE_WINDOW
                                     ? process->has_warm_window
                                     : is_warm(windows, process, end_ns);
    }
}

static void add_to_window(GArray *rows, GHashTable *indexes, const struct entry *entry)
{
    struct window_row *row = row_named(rows, indexes, entry->place.id);

    amount_add(&row->amount, entry->amount);
    if (entry->place.is_judged || !row->note)
        row->note = entry->place.is_judged ? "" : " (warm-up)";
}

/* Not as they came, since a log holds its threads' events apart. */
static int compare_beginnings(const void *left, const void *right)
{
    const struct place *a = &(*(struct entry *const *)left)->place,
                       *b = &(*(struct entry *const *)right)->place;

    if (a->begin_ns != b->begin_ns)
        return order_of(a->begin_ns, b->begin_ns);
    return g_strcmp0(a->id, b->id);
}

/* Notes what could make the tally wrong, whatever --type and --method keep. */
static void note_doubts(struct report *report, const struct entry *entry)
{
    struct tally *tally = &report->tally;
    const char *type = name_table_type(report->names, entry->key.type);

    if (filter_keeps_for_any_code(report->filter, entry->key)) {
        tally->could_break = true;
        if (!tally->handoff_window && entry->place.id &&
            may_hand_off(report->recording, entry->key, entry->place.reach)) {
            tally->handoff_type = type;
            tally->handoff_window = entry->place.id;
        }
    }
    if (!filter_keeps(report->filter, entry->key) && filter_might_keep(report->filter, entry->key))
        amount_add(&tally->nameless, entry->amount);
}

/* Fills in the report's tally, and returns the struct window_row, as they began. */
static const GArray *tabulate_entries(const struct windows *windows, struct report *report)
{
    GArray *rows = ARENA_ROWS(report->arena, window_row);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    guint count = 0;
    g_autofree void **entries = g_hash_table_get_keys_as_array(windows->entries, &count);

    qsort(entries, count, sizeof(*entries), compare_beginnings);
    for (guint i = 0; i < count; i++) {
        const struct entry *entry = entries[i];
        struct judged_entry judged = {entry->key, entry->place.id, entry->place.number,
                                      entry->amount};

        if (entry->place.is_judged)
            note_doubts(report, entry);
        if (!filter_keeps(report->filter, entry->key))
            continue;
        if (entry->place.id)
            add_to_window(rows, indexes, entry);
        if (!entry->place.is_judged)
            continue;
        amount_add(&report->tally.judged, entry->amount);
        g_array_append_val(report->tally.entries, judged);
    }
    return rows;
}

static void tally_ids(const struct windows *windows, struct report *report,
                      const GArray *allocating)
{
    struct tally *tally = &report->tally;
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    uint64_t listed_windows = 0;

    FOR_EACH_ROW (const struct window_row, row, allocating)
        row_named(tally->ids, indexes, row->id);
    FOR_EACH_ROW (const struct judged_entry, entry, tally->entries)
        if (entry->id)
            amount_add(&((struct id_row *)row_named(tally->ids, indexes, entry->id))->judged,
                       entry->amount);
    FOR_EACH_KEY (struct listed_id, listed, windows->listed)
        if (filter_keeps_process(report->filter, listed->key.pid))
            saturating_add(&listed_windows, listed->count);
    tally->has_all_ids = listed_windows == tally->windows;
    FOR_EACH_KEY (struct listed_id, listed, windows->listed) {
        if (!tally->has_all_ids || !filter_keeps_process(report->filter, listed->key.pid))
            continue;

        struct id_row *row = row_named(tally->ids, indexes, GSIZE_TO_POINTER(listed->key.detail));

        saturating_add(&row->windows, listed->count);
    }
    rows_sort(tally->ids, KEY(id_row, judged, HEAVIEST_FIRST), KEY(id_row, id, ALPHABETICAL));
}

static void tabulate(void *windows, struct report *report)
{
    const GArray *rows = tabulate_entries(windows, report);

    count_windows(windows, report->filter, &report->tally);
    if (!(report->modes & MODE_WINDOW))
        return;
    tally_ids(windows, report, rows);
    report_add_line(report, "Windows", "%s, with allocations under %s",
                    human_count(report->tally.windows).text, human_counted(rows->len, "id").text);
    if (report->tally.have_mixed)
        report_warn(report, "windows of several threads were open at once. With --window-scope "
                            "process, an object counts for the one that began last.");
    report->effect_of_loss = "Windows and their allocations are missing.";
    report_add_figure(report, "windows.count", UNIT_COUNT, report->tally.windows);
    report_add_table(report, &windows_table, rows);
    report_add_listing(report, &in_order, rows, 0);
    if (!rules_have_limits(report->rules)) {
        report_add_table(report, &cases_table, report->tally.ids);
        id_changes_offer(report);
    }
}

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing windows = {"windows",
                                           {{"bytes", FACT_BYTES}, {"count", FACT_COUNT}}};
    const char *id =
        labels_at(breakdown->report->recording->labels, key.labels)->values[LABEL_WINDOW];

    if (id)
        breakdown_place_name(breakdown, &windows, id);
}

static void break_down(G_GNUC_UNUSED void *windows, struct report *report)
{
    report_extend_breakdown(report, "allocations", place);
}

const struct analysis windows_analysis = {
    .modes = MODE_ALLOC | MODE_USDT | MODE_WINDOW,
    .subject = "windows",
    .view = "Windows",
    .kinds = KIND(EVENT_SETTINGS) | KIND(EVENT_PROCESS) | KIND(EVENT_PROCESS_END) |
             KIND(EVENT_WINDOW_COUNT) | KIND(EVENT_WINDOW_ID) | KIND(EVENT_WINDOW) |
             KIND(EVENT_ALLOC),
    .skips = skips,
    .size = sizeof(struct windows),
    .init = init,
    .consume = consume,
    .tabulate = tabulate,
    .break_down = break_down,
    .tables = {&windows_table},
};
