#include "profile.h"

#include "saturate.h"

#define MAX_WARNINGS 100

struct profile *profile_new(const struct rules *rules)
{
    static const struct rules no_rules;
    struct profile *profile = g_new0(struct profile, 1);

    profile->recording.processes = g_array_new(false, false, sizeof(struct process_row));
    profile->recording.warnings = g_ptr_array_new();
    profile->recording.gaps = g_ptr_array_new();
    profile->rules = rules ? rules : &no_rules;
    profile->names = name_table_new();
    profile->tally = tally_new(profile->rules, profile->names);
    profile->allocations = sites_new();
    profile->recording.process_numbers = g_hash_table_new(NULL, NULL);
    profile->cpu = sites_new();
    profile->threads = threads_new(profile->names);
    profile->collections = collections_new();
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    collections_free(profile->collections);
    sites_free(profile->allocations);
    sites_free(profile->cpu);
    tally_free(profile->tally);
    threads_free(profile->threads);
    g_hash_table_unref(profile->recording.process_numbers);
    name_table_free(profile->names);
    g_ptr_array_unref(profile->recording.warnings);
    g_ptr_array_unref(profile->recording.gaps);
    g_array_unref(profile->recording.processes);
    g_free(profile);
}

static void add_process(struct profile *profile, const struct event *event)
{
    struct recording *recording = &profile->recording;
    struct process_row row = {
        .pid = event->pid,
        .name = name_table_intern(profile->names, event->process.name),
        .runtime = *event->process.runtime
                       ? name_table_intern(profile->names, event->process.runtime)
                       : "",
    };
    guint number = GPOINTER_TO_UINT(
        g_hash_table_lookup(recording->process_numbers, GUINT_TO_POINTER(row.pid)));

    if (!recording->start_ns)
        recording->start_ns = recording->end_ns = event->time_ns;
    if (number) {
        g_array_index(recording->processes, struct process_row, number - 1) = row;
        return;
    }
    g_array_append_val(recording->processes, row);
    g_hash_table_insert(recording->process_numbers, GUINT_TO_POINTER(row.pid),
                        GUINT_TO_POINTER(recording->processes->len));
}

static void add_progress(struct event_progress *sum, const struct event_progress *more)
{
    saturating_add(&sum->lost, more->lost);
    saturating_add(&sum->slots, more->slots);
    saturating_add(&sum->armed_ns, more->armed_ns);
    saturating_add(&sum->watched_ns, more->watched_ns);
}

static void add_warning(struct profile *profile, GPtrArray *warnings, const char *text)
{
    const char *warning = name_table_intern(profile->names, text);

    if (warnings->len < MAX_WARNINGS && !g_ptr_array_find(warnings, warning, NULL))
        g_ptr_array_add(warnings, (char *)warning);
}

static void describe_recording(struct profile *profile, const struct event *event)
{
    struct recording *recording = &profile->recording;

    switch (event->kind) {
    case EVENT_SETTINGS:
        recording->settings = event->settings;
        if (event->settings.cpu_hz) /* the clock waits for no process */
            recording->start_ns = recording->end_ns = event->time_ns;
        return;
    case EVENT_PROCESS:
        add_process(profile, event);
        return;
    case EVENT_WARNING:
    case EVENT_GAP:
        add_warning(profile, recording->warnings, event->warning);
        if (event->kind == EVENT_GAP)
            add_warning(profile, recording->gaps, event->warning);
        return;
    case EVENT_COMMAND_EXIT:
        recording->has_command_exit = true;
        recording->command_exit = event->command_exit;
        return;
    case EVENT_END:
        recording->is_complete = true;
        return;
    case EVENT_PROGRESS:
        add_progress(&recording->progress, &event->progress);
        break;
    default:
        break;
    }
    if (recording->start_ns)
        recording->end_ns = MAX(recording->end_ns, event->time_ns);
}

static void consume(void *consumer, const struct event *event)
{
    struct profile *profile = consumer;

    describe_recording(profile, event);
    name_table_consume(profile->names, event);
    tally_consume(profile->tally, event);
    threads_consume(profile->threads, event);
    if (event->kind == EVENT_ALLOC)
        sites_add(profile->allocations, event->pid, event->alloc.type, event->alloc.stack,
                  (struct amount){event->alloc.bytes, event->alloc.count, event->alloc.samples});
    if (event->kind == EVENT_CPU)
        sites_add(profile->cpu, event->pid, 0, event->cpu_stack, (struct amount){0, 1, 1});
    collections_consume(profile->collections, event);
}

struct event_sink profile_sink(struct profile *profile)
{
    return (struct event_sink){consume, profile};
}
