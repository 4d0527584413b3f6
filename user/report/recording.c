#include "recording.h"

#include "saturate.h"

#include <allocbpf/units.h>

#define MAX_WARNINGS 100

void recording_init(struct recording *recording, const struct rules *rules)
{
    Arena *arena = arena_new();
    struct name_table *names = name_table_new(arena, &rules->view);

    *recording = (struct recording){
        .arena = arena,
        .rules = rules,
        .settings.modes = MODE_ALLOC,
        .log.modes = MODE_ALLOC,
        .names = names,
        .labels = label_table_new(arena, names,
                                  rules_have_filter(rules, FILTER_THREAD) << LABEL_THREAD |
                                      rules_have_filter(rules, FILTER_ROUTE) << LABEL_ROUTE),
        .threads = threads_new(arena, names),
        .process_table = process_table_new(arena, names),
        .warnings = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref),
        .gaps = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref),
    };
    recording->processes = process_table_rows(recording->process_table);
}

static void add_text(struct recording *recording, GPtrArray *texts, const char *text)
{
    if (texts->len == MAX_WARNINGS)
        return;
    text = name_table_intern(recording->names, text);
    if (!g_ptr_array_find(texts, text, NULL))
        g_ptr_array_add(texts, (char *)text);
}

void recording_warn(struct recording *recording, const char *text)
{
    add_text(recording, recording->warnings, text);
}

static void begin(struct recording *recording, uint64_t time_ns)
{
    if (!recording->start_ns)
        recording->start_ns = recording->end_ns = time_ns;
}

static void add_settings(struct recording *recording, const struct event *event)
{
    struct event_settings *all = &recording->settings;
    const struct event_settings *more = &event->settings;

    recording->log_wall_offset_ns = more->wall_time_ms * NS_PER_MS - event->time_ns;
    if (!recording->has_settings) {
        *all = *more;
        recording->wall_offset_ns = recording->log_wall_offset_ns;
    }
    recording->has_settings = true;

    /* Merged logs are exact only if all of those with allocations are. */
    bool has_samples =
        modes_sample_allocations(all->modes) || modes_sample_allocations(more->modes);

    all->modes = (all->modes | more->modes) & ~(has_samples ? MODE_EXACT : 0);
    all->cpu_hz = all->cpu_hz > 0 ? all->cpu_hz : more->cpu_hz;
    recording->log = *more;
    if (more->cpu_hz || more->segment ||
        more->is_whole_machine) /* the clock waits for no process */
        begin(recording, event->time_ns);
}

static void add_progress(struct event_progress *sum, const struct event_progress *more)
{
    saturating_add(&sum->lost, more->lost);
    saturating_add(&sum->intervals, more->intervals);
    saturating_add(&sum->armed_ns, more->armed_ns);
    saturating_add(&sum->watched_ns, more->watched_ns);
}

static void note(struct recording *recording, const struct event *event)
{
    switch (event->kind) {
    case EVENT_SETTINGS:
        add_settings(recording, event);
        return;
    case EVENT_PROCESS:
        begin(recording, event->time_ns);
        return;
    case EVENT_TYPE_NAME:
    case EVENT_METHOD_NAME:
    case EVENT_MODULE:
    case EVENT_LOCATION:
    case EVENT_STACK:
        name_table_consume(recording->names, event);
        return;
    case EVENT_LABELS:
        label_table_define(recording->labels, &event->label_set);
        return;
    case EVENT_WARNING:
    case EVENT_GAP:
    case EVENT_DAMAGE:
        recording->is_damaged |= event->kind == EVENT_DAMAGE;
        recording_warn(recording, event->warning);
        if (event->kind != EVENT_WARNING)
            add_text(recording, recording->gaps, event->warning);
        return;
    case EVENT_COMMAND_EXIT:
        recording->has_command_exit = true;
        if (!recording->command_exit)
            recording->command_exit = event->command_exit;
        return;
    case EVENT_END:
        recording->is_complete = true;
        return;
    case EVENT_PROGRESS:
        add_progress(&recording->progress, &event->progress);
        break;
    default:
        if (!event_is_activity(event) && event->kind != EVENT_SNAPSHOT_BEGIN)
            return;
    }
    if (recording->start_ns)
        recording->end_ns = MAX(recording->end_ns, event->time_ns);
}

const struct event *recording_consume(struct recording *recording, const struct event *event,
                                      struct event *copy)
{
    struct process_table *table = recording->process_table;

    note(recording, event);
    recording->latest_ns = MAX(recording->latest_ns, event->time_ns);
    if (!event->time_ns && (event->kind == EVENT_THREAD_NAME || event->kind == EVENT_LOADED)) {
        *copy = *event;
        copy->time_ns = recording->latest_ns;
        event = copy;
    }

    uint32_t key = event->kind == EVENT_PROCESS
                       ? process_table_add(table, &recording->log, event)
                       : process_table_key(table, recording->log.series, event);

    if (key != event->pid) {
        *copy = *event;
        copy->pid = key;
        event = copy;
    }
    if (event->kind == EVENT_THREAD_NAME)
        threads_add_name(recording->threads, event);
    else if (event->kind == EVENT_HOME)
        process_table_add_home(table, event);
    return event;
}

const struct name_table *recording_names(const struct recording *recording, enum spelling spelling)
{
    bool has_native_process = false;

    for (guint i = 0; i < recording->processes->len; i++)
        has_native_process |= !*g_array_index(recording->processes, struct process_row, i).runtime;
    name_table_bind(recording->names, has_native_process);
    return name_table_view(recording->names, spelling);
}

const struct process_row *recording_process(const struct recording *recording, uint32_t key)
{
    static const struct process_row unknown = {0, 0, NAME_UNKNOWN, "", NAME_UNKNOWN};
    const struct process_row *row = process_table_find(recording->process_table, key);

    return row ? row : &unknown;
}

uint32_t recording_pid(const struct recording *recording, uint32_t key)
{
    const struct process_row *row = process_table_find(recording->process_table, key);

    return row ? row->pid : key;
}

uint64_t recording_cpu_period_ns(const struct recording *recording)
{
    return NS_PER_S / (uint64_t)MAX(recording->settings.cpu_hz, 1);
}

static uint64_t time_after(const struct recording *recording, uint64_t elapsed_ns)
{
    return recording->start_ns +
           MIN(elapsed_ns, saturating_span(recording->start_ns, recording->end_ns));
}

uint64_t recording_kept_from_ns(const struct recording *recording)
{
    return time_after(recording, recording->rules->from_ns);
}

uint64_t recording_kept_to_ns(const struct recording *recording)
{
    return time_after(recording, recording->rules->to_ns ? recording->rules->to_ns : UINT64_MAX);
}

bool recording_clip(const struct recording *recording, uint64_t *time_ns, uint64_t *length_ns)
{
    const struct rules *rules = recording->rules;
    uint64_t begin_ns = MIN(*time_ns, INT64_MAX), end_ns = begin_ns;

    saturating_add(&end_ns, *length_ns);
    if (rules->from_ns)
        begin_ns = MAX(begin_ns, recording->start_ns + rules->from_ns);
    if (rules->to_ns)
        end_ns = MIN(end_ns, recording->start_ns + rules->to_ns);
    *time_ns = begin_ns;
    *length_ns = saturating_span(begin_ns, end_ns);
    return end_ns >= begin_ns;
}

bool recording_keeps_time(const struct recording *recording, uint64_t time_ns)
{
    uint64_t elapsed_ns = saturating_span(recording->start_ns, time_ns);

    return elapsed_ns >= recording->rules->from_ns &&
           (!recording->rules->to_ns || elapsed_ns < recording->rules->to_ns);
}
