#include "event_activities.h"

#include "coreclr/coreclr_managed.h"

#include <allocbpf/units.h>

#define TASK_SOURCE "System.Threading.Tasks.TplEventSource"
#define FLOW_ACTIVITY_IDS 0x80
#define TRACKER "System.Diagnostics.Tracing.ActivityTracker"

#define MAX_TRIES 64
#define MAX_MODULES 64
#define LOCALS_BYTES 1024
#define THREAD_WORDS 256

struct event_activities {
    const struct exact_context *exact;
    struct coreclr_objects *objects;
    struct event_stream *tasks; /* until the runtime tracks activities */
    struct probe_set *probe;
    unsigned tries;
    uint64_t readable_ns;
};

static void ignore_event(void *consumer G_GNUC_UNUSED,
                         const struct program_event *event G_GNUC_UNUSED)
{
}

static bool is_tracking(const struct event_activities *self)
{
    struct memory_reader reader = process_reader(self->exact->base.target->process);
    uint64_t type = coreclr_type_named(self->objects, CORE_LIBRARY, TRACKER);
    uint64_t tracker = memory_pointer(
        &reader, coreclr_static(self->objects, type, "s_activityTrackerInstance"), 0);

    return coreclr_value(self->objects, tracker, "m_current", sizeof(tracker));
}

/* Tracking stays on without the tasks' events, and with them each await would allocate more. */
static void close_tasks(struct event_activities *self)
{
    if (!self->tasks)
        return;
    self->tasks->ops->finish(self->tasks);
    self->tasks->ops->free(self->tasks);
    self->tasks = NULL;
}

void event_activities_tick(struct event_activities *self)
{
    if (self->tasks && (!self->tasks->ops->read(self->tasks) || is_tracking(self)))
        close_tasks(self);
}

struct event_activities *event_activities_new(const struct exact_context *exact, GError **error)
{
    const struct source_state *base = &exact->base;
    struct event_activities *self = g_new0(struct event_activities, 1);
    struct probe_set_options probe =
        source_probes(base, exact->program->progs.on_activity_id, 1U << PROBE_ACTIVITY);

    *self = (struct event_activities){exact, coreclr_objects_of(base->runtime->managed),
                                      .readable_ns = UINT64_MAX};
    self->tasks = base->runtime->ops->open_events(
        base->runtime, (struct event_selection){TASK_SOURCE, FLOW_ACTIVITY_IDS},
        (struct program_event_sink){ignore_event}, base->context->is_stopping, error);
    event_activities_tick(self);
    if ((self->tasks || is_tracking(self)) &&
        (self->probe = probe_set_new_armed(base->context->uprobes, &probe, error)))
        return self;
    event_activities_free(self);
    return NULL;
}

/* Closing a link waits for the thread that is in its probe. */
void event_activities_disarm(struct event_activities *self)
{
    self->exact->shared->activity_handled_ns = UINT64_MAX;
    g_clear_pointer(&self->probe, probe_set_free);
}

void event_activities_free(struct event_activities *self)
{
    if (!self)
        return;
    event_activities_disarm(self);
    close_tasks(self);
    coreclr_objects_free(self->objects);
    g_free(self);
}

/* Where `native` has the handle of a managed Thread that points back at it, or 0. */
static uint32_t find_handle(const struct event_activities *self, struct memory_reader *reader,
                            uint64_t native, uint64_t thread_type)
{
    uint64_t words[THREAD_WORDS];
    uint32_t back = coreclr_offset(self->objects, thread_type, "_DONT_USE_InternalThread");
    size_t count =
        memory_prefix(reader->memory, native, words, sizeof(words)).size / sizeof(*words);

    for (uint32_t i = 1; back && i < count; i++) {
        uint64_t thread = memory_pointer(reader, words[i], 0);

        if (memory_pointer(reader, thread, back) == native &&
            (memory_pointer(reader, thread, 0) & ~TYPE_TAG_MASK) == thread_type)
            return i * sizeof(*words);
    }
    return 0;
}

/* One module's thread-locals may lie just after another's, so the least offset is the true one. */
static bool find_thread(const struct event_activities *self, uint64_t thread_pointer,
                        uint64_t thread_type, struct activity_layout *layout)
{
    struct memory_reader reader = process_reader(self->exact->base.target->process);
    uint64_t vector = memory_pointer(&reader, thread_pointer, THREAD_VECTOR_OFFSET);
    uint64_t modules =
        MIN(memory_pointer(&reader, vector - THREAD_VECTOR_ENTRY_BYTES, 0), MAX_MODULES);

    for (layout->thread = 0; layout->thread < LOCALS_BYTES; layout->thread += sizeof(uint64_t)) {
        for (layout->module = 1; layout->module <= modules; layout->module++) {
            uint64_t locals = memory_pointer(&reader, vector,
                                             THREAD_VECTOR_ENTRY_BYTES * (uint64_t)layout->module);
            uint64_t native = memory_pointer(&reader, locals, layout->thread);

            layout->handle = native ? find_handle(self, &reader, native, thread_type) : 0;
            if (layout->handle)
                return true;
        }
    }
    return false;
}

static bool find_layout(const struct event_activities *self, uint64_t thread_pointer)
{
    struct coreclr_objects *objects = self->objects;
    volatile struct activity_layout *shared = &self->exact->shared->activities;
    uint64_t activity = coreclr_type_named(objects, CORE_LIBRARY, TRACKER "+ActivityInfo");
    uint64_t thread = coreclr_type_named(objects, CORE_LIBRARY, "System.Threading.Thread");
    uint64_t context =
        coreclr_type_named(objects, CORE_LIBRARY, "System.Threading.ExecutionContext");
    struct activity_layout layout = {.context =
                                         coreclr_offset(objects, thread, "_executionContext"),
                                     coreclr_offset(objects, context, "m_localValues"),
                                     coreclr_offset(objects, activity, "m_guid"),
                                     coreclr_offset(objects, activity, "m_creator")};

    if (!layout.context || !layout.values || !layout.guid || !layout.creator ||
        !find_thread(self, thread_pointer, thread, &layout))
        return false;
    *shared = layout;
    __atomic_store_n(&shared->type, activity, __ATOMIC_RELEASE);
    return true;
}

/* A program may also set an activity id by itself, before there is any activity. */
void event_activities_take_first(struct event_activities *self,
                                 const struct first_activity_record *record)
{
    if (!self->probe)
        return;

    bool is_found = find_layout(self, record->thread_pointer);

    if (!is_found && ++self->tries < MAX_TRIES) {
        self->exact->shared->activity_handled_ns = record->header.time_ns;
        return;
    }
    close_tasks(self);
    self->readable_ns = is_found ? now_ns() : UINT64_MAX;
    event_activities_disarm(self);
}

bool event_activities_were_read(const struct event_activities *self, uint64_t time_ns)
{
    return time_ns >= self->readable_ns;
}
