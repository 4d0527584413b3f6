#include "log_segments.h"

#include "id_map.h"
#include "word_keys.h"

/* Of threads and processes. Nothing says that a thread has ended. */
#define MAX_REMEMBERED (1U << 17)

/* Something that later segments may have to be told again. */
struct fact {
    struct event event;       /* all zeros until it is known */
    uint64_t told_in;         /* the last segment that has it, counted from 1 */
    char *texts[HOME_LABELS]; /* it owns the event's */
};

/* One that changes. CPU samples are held back, so some may yet come from before the change. */
struct changing_fact {
    struct fact now, before;
    uint64_t changed_ns;
};

struct thread {
    struct changing_fact name;
    struct fact window, call;
    uint64_t used_in;
};

struct process {
    struct fact probed, home;     /* its description, until it ends */
    struct changing_fact sampled; /* the same, as the CPU clock has seen it */
    uint64_t probed_since_ns;
    GPtrArray *loaded[2]; /* the names of methods, and of types */
    GTree *survivors;     /* what is live: an OUTCOME_CARRIED for each thread and site */
    uint64_t windows, windows_before, counted_in, used_in;
    bool has_ended;
};

struct log_segments {
    struct id_map *ids;
    struct event_sink sink; /* that of `ids` */
    struct event settings;
    uint64_t segment, flushed_ns;
    uint64_t forgotten_through; /* the threads and processes last seen in such segments are gone */
    GHashTable *threads;        /* event_thread -> struct thread */
    GTree *processes;           /* PID -> struct process */
};

static void clear_fact(struct fact *fact)
{
    for (size_t i = 0; i < G_N_ELEMENTS(fact->texts); i++)
        g_free(fact->texts[i]);
    *fact = (struct fact){0};
}

static void set_fact(const struct log_segments *segments, struct fact *fact,
                     const struct event *event)
{
    clear_fact(fact);
    *fact = (struct fact){*event, segments->segment};
    if (event->kind == EVENT_PROCESS) {
        fact->event.process.name = fact->texts[0] = g_strdup(event->process.name);
        fact->event.process.runtime = fact->texts[1] = g_strdup(event->process.runtime);
    } else if (event->kind == EVENT_HOME) {
        for (int label = 0; label < HOME_LABELS; label++)
            fact->event.home.values[label] = fact->texts[label] =
                g_strdup(event->home.values[label]);
    } else if (event->kind == EVENT_THREAD_NAME) {
        fact->event.name.text = fact->texts[0] = g_strdup(event->name.text);
    } else if (event->kind == EVENT_WINDOW) {
        fact->event.window.id = fact->texts[0] = g_strdup(event->window.id);
    }
}

static void free_thread(void *pointer)
{
    struct thread *thread = pointer;

    clear_fact(&thread->name.now);
    clear_fact(&thread->name.before);
    clear_fact(&thread->window);
    g_free(thread);
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    clear_fact(&process->probed);
    clear_fact(&process->home);
    clear_fact(&process->sampled.now);
    clear_fact(&process->sampled.before);
    g_ptr_array_unref(process->loaded[false]);
    g_ptr_array_unref(process->loaded[true]);
    g_tree_unref(process->survivors);
    g_free(process);
}

struct log_segments *log_segments_new(struct event_sink first)
{
    struct log_segments segments = {id_map_new(first), .segment = 1};

    segments.sink = id_map_sink(segments.ids);
    segments.threads = g_hash_table_new_full(hash_word, NULL, NULL, free_thread);
    segments.processes = g_tree_new_full(compare_words, NULL, NULL, free_process);
    return g_memdup2(&segments, sizeof(segments));
}

void log_segments_free(struct log_segments *segments)
{
    if (!segments)
        return;
    g_tree_unref(segments->processes);
    g_hash_table_unref(segments->threads);
    id_map_free(segments->ids);
    g_free(segments);
}

static struct thread *thread_of(struct log_segments *segments, const struct event *event)
{
    struct thread *thread =
        find_or_add_word(segments->threads, event_thread(event), sizeof(*thread));

    thread->used_in = segments->segment;
    return thread;
}

static int compare_sites(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct event *a = left, *b = right;
    const uint32_t first[] = {a->tid, a->outcome.objects.type, a->outcome.objects.stack, a->labels};
    const uint32_t second[] = {b->tid, b->outcome.objects.type, b->outcome.objects.stack,
                               b->labels};

    return memcmp(first, second, sizeof(first));
}

static struct process *process_of(struct log_segments *segments, const struct event *event)
{
    void *key = GUINT_TO_POINTER(event->pid);
    struct process *process = g_tree_lookup(segments->processes, key);

    if (!process) {
        g_tree_insert(segments->processes, key, process = g_new0(struct process, 1));
        process->loaded[false] = g_ptr_array_new_with_free_func(g_free);
        process->loaded[true] = g_ptr_array_new_with_free_func(g_free);
        process->survivors = g_tree_new_full(compare_sites, NULL, g_free, NULL);
    }
    process->used_in = segments->segment;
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

static void change(const struct log_segments *segments, struct changing_fact *fact,
                   const struct event *event)
{
    if (fact->now.told_in && fact->now.told_in != segments->segment) {
        clear_fact(&fact->before);
        *fact = (struct changing_fact){.before = fact->now, .changed_ns = event->time_ns};
    }
    set_fact(segments, &fact->now, event);
}

/* A segment begins a thread's calls with those that are open. */
static void carry_calls(struct log_segments *segments, struct fact *last)
{
    const struct stack_tree *stacks = id_map_stacks(segments->ids);
    struct event carried = {EVENT_CALL, last->event.pid, last->event.tid, last->event.time_ns};
    uint32_t open[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (uint32_t stack = call_stack_after(&last->event.call);
         stack != STACK_EMPTY && depth < MAX_STACK_DEPTH;
         stack = stack_tree_node(stacks, stack).caller)
        open[depth++] = stack;
    while (depth--) {
        carried.call = (struct event_call){CALL_CARRIED, open[depth],
                                           stack_tree_node(stacks, open[depth]).caller};
        event_emit(segments->sink, &carried);
    }
}

static void note_outcome(GTree *survivors, const struct event *event)
{
    const struct event_alloc *change = &event->outcome.objects;
    struct event *known = g_tree_lookup(survivors, event);
    struct event_alloc *live = known ? &known->outcome.objects : NULL;

    if (event->outcome.outcome == OUTCOME_SURVIVED && !live) {
        known = g_new(struct event, 1);
        *known = (struct event){EVENT_OUTCOME, event->pid, event->tid,
                                .outcome = {*change, OUTCOME_CARRIED}, .labels = event->labels};
        g_tree_insert(survivors, known, known);
    } else if (event->outcome.outcome == OUTCOME_SURVIVED) {
        live->bytes += change->bytes;
        live->count += change->count;
        live->samples += change->samples;
    } else if (event->outcome.was_live && live) {
        live->bytes -= MIN(change->bytes, live->bytes);
        live->count -= MIN(change->count, live->count);
        live->samples -= MIN(change->samples, live->samples);
        if (!live->count)
            g_tree_remove(survivors, event);
    }
}

static void note_activity(struct log_segments *segments, const struct event *event)
{
    struct thread *thread = thread_of(segments, event);

    if (event->kind == EVENT_CPU)
        tell_as_of(segments, &process_of(segments, event)->sampled, event->time_ns);
    tell_as_of(segments, &thread->name, event->time_ns);
    if (event->kind == EVENT_ALLOC) {
        tell(segments, &thread->window);
    } else if (event->kind == EVENT_OUTCOME && event->outcome.outcome != OUTCOME_CARRIED) {
        note_outcome(process_of(segments, event)->survivors, event);
    } else if (event->kind == EVENT_CALL) {
        if (thread->call.told_in != segments->segment)
            carry_calls(segments, &thread->call);
        set_fact(segments, &thread->call, event);
    }
}

static void forget_probed(struct log_segments *segments, const struct event *event)
{
    struct process *process = process_of(segments, event);

    clear_fact(&process->probed);
    clear_fact(&process->home);
    process->has_ended = event->kind == EVENT_PROCESS_END;
    process->windows = process->windows_before = 0;
    g_ptr_array_set_size(process->loaded[false], 0);
    g_ptr_array_set_size(process->loaded[true], 0);
    g_tree_remove_all(process->survivors);
}

static void note_process(struct log_segments *segments, const struct event *event)
{
    struct process *process = process_of(segments, event);
    struct process_identity old = process->probed.event.process.identity;
    struct process_identity new = event->process.identity;

    process->has_ended = false;
    if (event->process.is_only_sampled) {
        change(segments, &process->sampled, event);
        return;
    }
    if (!process->probed.told_in || old.start_ticks != new.start_ticks ||
        old.program != new.program) {
        forget_probed(segments, event);
        process->probed_since_ns = event->time_ns;
    }
    set_fact(segments, &process->probed, event);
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
    case EVENT_HOME:
        set_fact(segments, &process_of(segments, event)->home, event);
        break;
    case EVENT_PROCESS_END:
        forget_probed(segments, event);
        break;
    case EVENT_LOADED:
        g_ptr_array_add(process_of(segments, event)->loaded[event->loaded.is_type],
                        g_strdup(event->loaded.name));
        break;
    case EVENT_THREAD_NAME:
        change(segments, &thread_of(segments, event)->name, event);
        break;
    case EVENT_WINDOW:
        set_fact(segments, &thread_of(segments, event)->window, event);
        break;
    default:
        if (event_is_activity(event))
            note_activity(segments, event);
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
    tell(segments, &process->home);
    for (int is_type = 1; is_type >= 0; is_type--) {
        for (guint i = 0; i < process->loaded[is_type]->len; i++)
            event_emit(segments->sink,
                       &(struct event){EVENT_LOADED, GPOINTER_TO_UINT(pid), .time_ns = time_ns,
                                       .loaded = {is_type, process->loaded[is_type]->pdata[i]}});
    }
    for (GTreeNode *at = g_tree_node_first(process->survivors); at; at = g_tree_node_next(at)) {
        struct event *survivor = g_tree_node_key(at);

        survivor->time_ns = time_ns;
        consume(segments, survivor);
    }
    return false;
}

static gboolean is_forgotten(G_GNUC_UNUSED void *key, void *pointer, void *segments)
{
    const struct thread *thread = pointer;

    return thread->used_in <= ((struct log_segments *)segments)->forgotten_through &&
           !call_stack_after(&thread->call.event.call);
}

/* A segment later, since CPU samples may come after their process's end. */
static bool is_over(const struct log_segments *segments, void *pid)
{
    const struct process *process = g_tree_lookup(segments->processes, pid);

    return process && process->has_ended && process->used_in < segments->segment;
}

static gboolean is_of_ended(void *thread, G_GNUC_UNUSED void *value, void *segments)
{
    return is_over(segments, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(thread) >> 32));
}

static void forget_ended(struct log_segments *segments)
{
    g_hash_table_foreach_remove(segments->threads, is_of_ended, segments);
    for (GTreeNode *node = g_tree_node_first(segments->processes); node;) {
        void *pid = g_tree_node_key(node);

        if (is_over(segments, pid))
            g_tree_remove(segments->processes, pid);
        node = g_tree_upper_bound(segments->processes, pid);
    }
}

/* Those that have been idle the longest, which have most likely ended. */
static void forget_some(struct log_segments *segments)
{
    GTree *processes = segments->processes;

    while (g_hash_table_size(segments->threads) + g_tree_nnodes(processes) > MAX_REMEMBERED &&
           segments->forgotten_through + 1 < segments->segment) {
        segments->forgotten_through++;
        g_hash_table_foreach_remove(segments->threads, is_forgotten, segments);
        for (GTreeNode *node = g_tree_node_first(processes); node;) {
            const struct process *process = g_tree_node_value(node);
            void *pid = g_tree_node_key(node);

            if (!process->probed.told_in && process->used_in <= segments->forgotten_through)
                g_tree_remove(processes, pid);
            node = g_tree_upper_bound(processes, pid);
        }
    }
}

void log_segments_cut(struct log_segments *segments, struct event_sink next, uint64_t wall_time_ms)
{
    struct event *settings = &segments->settings;

    event_emit(segments->sink, &(struct event){EVENT_END, .time_ns = segments->flushed_ns});
    id_map_restart(segments->ids, next);
    forget_ended(segments);
    forget_some(segments);
    settings->time_ns = segments->flushed_ns;
    settings->settings.wall_time_ms = wall_time_ms;
    settings->settings.segment = segments->segment++;
    event_emit(segments->sink, settings);
    g_tree_foreach(segments->processes, tell_target, segments);
}
