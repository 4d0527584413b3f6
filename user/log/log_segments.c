#include "log_segments.h"

#include "catalog.h"
#include "stack_tree.h"
#include "survivors.h"
#include "word_keys.h"

/* Something that later segments may have to be told again. */
struct fact {
    struct event event; /* all zeros until it is known */
    uint64_t told_in;   /* the last segment that has it, counted from 1 */
};

/* One that changes. CPU samples are held back, so some may yet come from before the change. */
struct changing_fact {
    struct fact now, before;
    uint64_t changed_ns;
};

struct name {
    const char *text; /* NULL until it is known */
    enum method_form form;
    uint64_t used_in;
};

struct thread {
    struct changing_fact name;
    struct fact window, call;
    char *window_id;
};

struct process {
    struct fact probed;           /* its description, until it ends */
    struct changing_fact sampled; /* the same, as the CPU clock has seen it */
    uint64_t probed_since_ns;
    GPtrArray *loaded[NAME_KIND_COUNT]; /* names */
    uint64_t windows, windows_before, counted_in;
};

struct log_segments {
    struct event_sink sink;
    struct event settings;
    uint64_t segment, flushed_ns;
    GStringChunk *texts;
    GArray *names[NAME_KIND_COUNT]; /* struct name, by id */
    struct stack_tree *stacks;
    GArray *stacks_told_in; /* by id */
    GHashTable *threads;    /* event_thread -> struct thread */
    GTree *processes;       /* PID -> struct process */
    struct survivors *survivors;
};

static void free_thread(void *thread)
{
    g_free(((struct thread *)thread)->window_id);
    g_free(thread);
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_ptr_array_unref(process->loaded[kind]);
    g_free(process);
}

struct log_segments *log_segments_new(struct event_sink first)
{
    struct log_segments *segments = g_new0(struct log_segments, 1);

    *segments = (struct log_segments){first, .segment = 1, .texts = g_string_chunk_new(16 << 10)};
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        segments->names[kind] = g_array_new(false, true, sizeof(struct name));
    segments->stacks = stack_tree_new();
    segments->stacks_told_in = g_array_new(false, true, sizeof(uint64_t));
    segments->threads = g_hash_table_new_full(hash_word, NULL, NULL, free_thread);
    segments->processes = g_tree_new_full(compare_words, NULL, NULL, free_process);
    segments->survivors = survivors_new();
    return segments;
}

void log_segments_free(struct log_segments *segments)
{
    if (!segments)
        return;
    survivors_free(segments->survivors);
    g_tree_unref(segments->processes);
    g_hash_table_unref(segments->threads);
    g_array_unref(segments->stacks_told_in);
    stack_tree_free(segments->stacks);
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_array_unref(segments->names[kind]);
    g_string_chunk_free(segments->texts);
    g_free(segments);
}

static void *element(GArray *array, uint32_t id)
{
    if (id >= array->len)
        g_array_set_size(array, id + 1);
    return array->data + (size_t)id * g_array_get_element_size(array);
}

static struct thread *thread_of(struct log_segments *segments, const struct event *event)
{
    void *key = GSIZE_TO_POINTER(event_thread(event));
    struct thread *thread = g_hash_table_lookup(segments->threads, key);

    if (!thread)
        g_hash_table_insert(segments->threads, key, thread = g_new0(struct thread, 1));
    return thread;
}

static struct process *process_of(struct log_segments *segments, const struct event *event)
{
    void *key = GUINT_TO_POINTER(event->pid);
    struct process *process = g_tree_lookup(segments->processes, key);

    if (process)
        return process;
    g_tree_insert(segments->processes, key, process = g_new0(struct process, 1));
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        process->loaded[kind] = g_ptr_array_new();
    return process;
}

static void tell(struct log_segments *segments, struct fact *fact)
{
    if (!fact->told_in || fact->told_in == segments->segment)
        return;
    fact->told_in = segments->segment;
    fact->event.time_ns = segments->settings.time_ns;
    event_emit(segments->sink, &fact->event);
}

static void tell_as_of(struct log_segments *segments, struct changing_fact *fact, uint64_t time_ns)
{
    tell(segments, time_ns < fact->changed_ns ? &fact->before : &fact->now);
}

static void change(const struct log_segments *segments, struct changing_fact *fact, struct fact now)
{
    if (fact->now.told_in && fact->now.told_in != segments->segment) {
        fact->before = fact->now;
        fact->changed_ns = now.event.time_ns;
    }
    fact->now = now;
}

static void tell_name(const struct log_segments *segments, enum name_kind kind, uint32_t id)
{
    const struct name *name = element(segments->names[kind], id);

    if (name->text && name->used_in == segments->segment)
        event_emit(segments->sink,
                   &(struct event){kind == NAME_OF_TYPE ? EVENT_TYPE_NAME : EVENT_METHOD_NAME,
                                   .name = {id, name->text, name->form}});
}

static void use_name(struct log_segments *segments, enum name_kind kind, uint32_t id)
{
    struct name *name = element(segments->names[kind], id);

    if (name->used_in == segments->segment)
        return;
    name->used_in = segments->segment;
    tell_name(segments, kind, id);
}

static void use_stack(struct log_segments *segments, uint32_t stack)
{
    uint32_t untold[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (; stack != STACK_EMPTY && depth < MAX_STACK_DEPTH;
         stack = stack_tree_node(segments->stacks, stack).caller) {
        uint64_t *told_in = element(segments->stacks_told_in, stack);

        if (*told_in == segments->segment)
            break;
        *told_in = segments->segment;
        untold[depth++] = stack;
    }
    while (depth--) {
        struct stack_node node = stack_tree_node(segments->stacks, untold[depth]);

        use_name(segments, NAME_OF_METHOD, node.method);
        event_emit(
            segments->sink,
            &(struct event){EVENT_STACK, .stack = {untold[depth], node.caller, node.method}});
    }
}

static void tell_what_it_needs(struct log_segments *segments, const struct event *event)
{
    struct thread *thread = thread_of(segments, event);
    struct event_site site = event_site(event);

    if (event->kind == EVENT_CPU)
        tell_as_of(segments, &process_of(segments, event)->sampled, event->time_ns);
    tell_as_of(segments, &thread->name, event->time_ns);
    if (event->kind == EVENT_ALLOC)
        tell(segments, &thread->window);
    use_name(segments, NAME_OF_TYPE, site.type);
    use_stack(segments, site.stack);
}

/* A segment begins a thread's calls with those that are open. */
static void carry_calls(struct log_segments *segments, const struct event *event)
{
    struct fact *last = &thread_of(segments, event)->call;
    struct event carried = last->event;
    uint32_t open[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (uint32_t stack = last->told_in == segments->segment ? STACK_EMPTY
                                                             : call_stack_after(&carried.call);
         stack != STACK_EMPTY && depth < MAX_STACK_DEPTH;
         stack = stack_tree_node(segments->stacks, stack).caller)
        open[depth++] = stack;
    use_stack(segments, depth ? open[0] : STACK_EMPTY);
    while (depth--) {
        carried.call = (struct event_call){CALL_CARRIED, open[depth],
                                           stack_tree_node(segments->stacks, open[depth]).caller};
        event_emit(segments->sink, &carried);
    }
    *last = (struct fact){*event, segments->segment};
}

static const char *keep_text(struct log_segments *segments, const char *text)
{
    return g_string_chunk_insert_const(segments->texts, text);
}

static void note_name(struct log_segments *segments, const struct event *event)
{
    enum name_kind kind = event->kind == EVENT_TYPE_NAME ? NAME_OF_TYPE : NAME_OF_METHOD;
    struct name *name = element(segments->names[kind], event->name.id);

    name->text = keep_text(segments, event->name.text);
    name->form = event->name.form;
    tell_name(segments, kind, event->name.id);
}

static void forget_probed(struct log_segments *segments, const struct event *event)
{
    struct process *process = process_of(segments, event);

    process->probed = (struct fact){0};
    process->windows = process->windows_before = 0;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_ptr_array_set_size(process->loaded[kind], 0);
    survivors_forget(segments->survivors, event->pid);
}

static void note_process(struct log_segments *segments, const struct event *event)
{
    struct process *process = process_of(segments, event);
    struct process_identity old = process->probed.event.process.identity;
    struct process_identity new = event->process.identity;
    struct fact fact = {*event, segments->segment};

    fact.event.process.name = keep_text(segments, event->process.name);
    fact.event.process.runtime = keep_text(segments, event->process.runtime);
    if (event->process.is_only_sampled) {
        change(segments, &process->sampled, fact);
        return;
    }
    if (!process->probed.told_in || old.start_ticks != new.start_ticks ||
        old.program != new.program) {
        forget_probed(segments, event);
        process->probed_since_ns = event->time_ns;
    }
    process->probed = fact;
}

static void note_loaded(struct log_segments *segments, const struct event *event)
{
    enum name_kind kind = event->loaded.is_type ? NAME_OF_TYPE : NAME_OF_METHOD;

    g_ptr_array_add(process_of(segments, event)->loaded[kind],
                    (char *)keep_text(segments, event->loaded.name));
}

static void note_thread(struct log_segments *segments, const struct event *event)
{
    struct fact fact = {*event, segments->segment};
    struct thread *thread = thread_of(segments, event);

    if (event->kind == EVENT_THREAD_NAME) {
        fact.event.name.text = keep_text(segments, event->name.text);
        change(segments, &thread->name, fact);
    } else {
        g_free(thread->window_id);
        fact.event.window.id = thread->window_id = g_strdup(event->window.id);
        thread->window = fact;
    }
}

static void count_windows(struct log_segments *segments, struct event event)
{
    struct process *process = process_of(segments, &event);

    if (process->counted_in != segments->segment)
        process->windows_before = process->windows;
    process->counted_in = segments->segment;
    process->windows = event.windows.count;
    event.windows.before = process->windows_before;
    event_emit(segments->sink, &event);
}

static void consume(void *consumer, const struct event *event)
{
    struct log_segments *segments = consumer;

    switch (event->kind) {
    case EVENT_TYPE_NAME:
    case EVENT_METHOD_NAME:
        note_name(segments, event);
        return;
    case EVENT_STACK:
        stack_tree_add(segments->stacks, &event->stack);
        return;
    case EVENT_WINDOW_COUNT:
        count_windows(segments, *event);
        return;
    case EVENT_SETTINGS:
        segments->settings = *event;
        segments->settings.settings.origin_ns = segments->flushed_ns = event->time_ns;
        break;
    case EVENT_PROGRESS:
        segments->flushed_ns = event->time_ns;
        break;
    case EVENT_PROCESS:
        note_process(segments, event);
        break;
    case EVENT_PROCESS_END:
        forget_probed(segments, event);
        break;
    case EVENT_LOADED:
        note_loaded(segments, event);
        break;
    case EVENT_THREAD_NAME:
    case EVENT_WINDOW:
        note_thread(segments, event);
        break;
    default:
        if (event->kind == EVENT_OUTCOME && event->outcome.outcome != OUTCOME_CARRIED)
            survivors_note(segments->survivors, event);
        if (event->kind == EVENT_SNAPSHOT_OBJECT)
            use_name(segments, NAME_OF_TYPE, event->object.type);
        if (event_is_activity(event))
            tell_what_it_needs(segments, event);
        if (event->kind == EVENT_CALL)
            carry_calls(segments, event);
    }
    event_emit(segments->sink, event);
}

struct event_sink log_segments_sink(struct log_segments *segments)
{
    return (struct event_sink){consume, segments};
}

/* A target belongs in the segment even if it is idle, with all that a limit on it needs. */
static gboolean tell_target(void *pid, void *pointer, void *context)
{
    struct process *process = pointer;
    struct log_segments *segments = context;
    uint64_t time_ns = segments->settings.time_ns;

    process->probed.event.process.age_ns = time_ns - MIN(process->probed_since_ns, time_ns);
    tell(segments, &process->probed);
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++) {
        for (guint i = 0; i < process->loaded[kind]->len; i++)
            event_emit(
                segments->sink,
                &(struct event){EVENT_LOADED, GPOINTER_TO_UINT(pid), .time_ns = time_ns,
                                .loaded = {kind == NAME_OF_TYPE, process->loaded[kind]->pdata[i]}});
    }
    return false;
}

void log_segments_cut(struct log_segments *segments, struct event_sink next, uint64_t wall_time_ms)
{
    struct event *settings = &segments->settings;

    event_emit(segments->sink, &(struct event){EVENT_END, .time_ns = segments->flushed_ns});
    segments->sink = next;
    settings->time_ns = segments->flushed_ns;
    settings->settings.wall_time_ms = wall_time_ms;
    settings->settings.segment = segments->segment++;
    event_emit(next, settings);
    g_tree_foreach(segments->processes, tell_target, segments);
    survivors_carry(segments->survivors, segments->flushed_ns, log_segments_sink(segments));
}
