/* Entries and exits of the methods that match --calls, from our agent in the target. */
#include "shadow_stack.h"
#include "source.h"
#include "usdt.h"
#include "word_keys.h"

#include <allocbpf/call_pattern.h>
#include <allocbpf/hooks.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <calls.skel.h>

#define GAUGES_IN_THE_MEAN 32
#define MOST_OVER_THE_MEAN 3 /* more than that many times is an interrupt */

static const struct usdt_probe hook_probe = {"allocbpf", "hook"};

struct calls_program {
    struct calls_bpf *bpf;
    GHashTable *matched; /* the patterns that any method has matched */
    bool has_heard;      /* of any agent */
};

struct calling_thread {
    struct call_record last;
    uint64_t cost_ns, off_ns; /* since its last event */
};

struct method {
    uint32_t id;
    unsigned unloads; /* the target's, when it was named */
};

struct calls_watch {
    const struct source_context *context;
    struct calls_program *program;
    const struct target *target;
    char *why_no_agent; /* or NULL */
    GPtrArray *links;
    struct shadow_stack *book;
    GHashTable *threads; /* tid -> struct calling_thread */
    GHashTable *methods; /* handle -> struct method */
    unsigned unloads;
    double probe_ns; /* the running mean */
    uint64_t gauges;
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_CALLS;
}

static void *open_program(struct bpf_object_skeleton **skeleton)
{
    struct calls_program program = {calls_bpf__open(), g_hash_table_new(NULL, NULL)};

    *skeleton = program.bpf ? program.bpf->skeleton : NULL;
    return g_memdup2(&program, sizeof(program));
}

static void close_program(void *pointer)
{
    struct calls_program *program = pointer;

    calls_bpf__destroy(program->bpf);
    g_hash_table_unref(program->matched);
    g_free(program);
}

/* The agent is armed by its file, since the target may not have loaded it yet. */
static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    struct calls_watch watch = {context, program, target};
    struct calls_bpf *bpf = watch.program->bpf;
    g_autofree char *path = g_build_filename(context->agents, target->runtime->ops->agent, NULL);
    g_autoptr(GPtrArray) links = uprobe_links_new();
    const struct usdt_arming arming = {context->uprobes,   target,      bpf->obj,
                                       bpf->progs.on_hook, &hook_probe, links};

    if (!source_arm_tracepoint(bpf->progs.on_thread_exit, &bpf->links.on_thread_exit, error) ||
        !source_arm_tracepoint(bpf->progs.on_exec, &bpf->links.on_exec, error) ||
        !source_arm_tracepoint(bpf->progs.on_switch, &bpf->links.on_switch, error) ||
        !usdt_arm_file(&arming, path, error))
        return NULL;
    if (target->runtime->ops->why_no_agent)
        watch.why_no_agent = target->runtime->ops->why_no_agent(target->runtime);
    watch.links = g_steal_pointer(&links);
    watch.book = shadow_stack_new(context->catalog, context->sink);
    watch.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    watch.methods = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    return g_memdup2(&watch, sizeof(watch));
}

static uint32_t name_method(struct calls_watch *watch, const struct symbol *symbol)
{
    for (char **pattern = watch->context->config->calls; symbol->name && *pattern; pattern++) {
        if (call_patterns_match(*pattern, symbol->name))
            g_hash_table_add(watch->program->matched, *pattern);
    }
    return catalog_intern_as(watch->context->catalog, NAME_OF_METHOD,
                             symbol->name ? symbol->name : NAME_UNKNOWN, symbol->form);
}

/* A runtime also unloads as it ends, and then an old name is better than none. */
static uint32_t method_of(struct calls_watch *watch, uint64_t handle)
{
    struct method *method = g_hash_table_lookup(watch->methods, GSIZE_TO_POINTER(handle));

    if (method && method->unloads == watch->unloads)
        return method->id;

    const struct symbol *symbol = symbolizer_method(watch->target->symbolizer, handle);

    if (!method)
        g_hash_table_insert(watch->methods, GSIZE_TO_POINTER(handle),
                            method = g_new0(struct method, 1));
    if (!method->id || (symbol->name && !strstr(symbol->name, NAME_UNKNOWN)))
        method->id = name_method(watch, symbol);
    method->unloads = watch->unloads;
    return method->id;
}

/* The first probes are slow, so they are soon forgotten. */
static void gauge(struct calls_watch *watch, uint64_t ns)
{
    double sample_ns =
        watch->gauges ? MIN((double)ns, MOST_OVER_THE_MEAN * watch->probe_ns) : (double)ns;
    uint64_t weight = MIN(watch->gauges / 4 + 1, GAUGES_IN_THE_MEAN);

    watch->gauges++;
    watch->probe_ns += (sample_ns - watch->probe_ns) / (double)weight;
}

static void account(struct calls_watch *watch, struct calling_thread *thread,
                    const struct call_record *record)
{
    const struct call_record *last = &thread->last;
    uint64_t passed_ns = record->header.time_ns - MIN(last->header.time_ns, record->header.time_ns);
    uint64_t off_ns = MIN(record->off_ns - MIN(last->off_ns, record->off_ns), passed_ns);
    uint64_t held_ns = record->held_ns - MIN(last->held_ns, record->held_ns);
    uint64_t ns = passed_ns - off_ns;

    if (last->step == HOOK_GAUGE && !off_ns && !held_ns)
        gauge(watch, ns);
    thread->cost_ns += last->step == HOOK_GAUGE ? ns : held_ns + (uint64_t)watch->probe_ns;
    thread->off_ns += off_ns;
    thread->last = *record;
}

static void take_record(struct calls_watch *watch, const struct call_record *record)
{
    static const enum call_step steps[] = {
        [HOOK_ENTER] = CALL_ENTER, [HOOK_LEAVE] = CALL_LEAVE, [HOOK_THROWN] = CALL_THROWN};
    void *tid = GUINT_TO_POINTER(record->header.tid);
    struct calling_thread *thread = g_hash_table_lookup(watch->threads, tid);

    if (!thread)
        g_hash_table_insert(watch->threads, tid, thread = g_new0(struct calling_thread, 1));
    account(watch, thread, record);

    struct event event = {EVENT_CALL, (uint32_t)watch->target->pid, record->header.tid,
                          record->header.time_ns,
                          .call = {.cost_ns = thread->cost_ns, thread->off_ns}};

    if (record->step == HOOK_EXIT) {
        shadow_stack_end_thread(watch->book, &event);
        g_hash_table_remove(watch->threads, tid);
    } else if (record->step < G_N_ELEMENTS(steps) && record->method) {
        event.call.step = steps[record->step];
        shadow_stack_step(watch->book, &event, method_of(watch, record->method), record->sp);
        thread->cost_ns = thread->off_ns = 0;
    }
}

static void consume(void *pointer, const struct record_header *record)
{
    struct calls_watch *watch = pointer;

    watch->unloads += record->kind == RECORD_UNLOAD;
    if (record->kind == RECORD_CALL)
        take_record(watch, (const struct call_record *)record);
}

/* Calls that are open when the recording ends count up to then. */
static void end_threads(struct calls_watch *watch)
{
    int fd = bpf_map__fd(watch->program->bpf->maps.threads);
    struct call_thread thread;
    uint32_t id = 0;

    for (int i = 0; i < MAX_CALLING_THREADS && !bpf_map_get_next_key(fd, i ? &id : NULL, &id);
         i++) {
        if (bpf_map_lookup_elem(fd, &id, &thread) || thread.target != watch->target->index)
            continue;

        uint64_t time_ns = now_ns();

        take_record(watch, &(struct call_record){
                               {.tid = thread.tid, time_ns},
                               HOOK_EXIT,
                               .off_ns = thread.off_ns +
                                         (thread.switches % 2 ? time_ns - thread.switched_ns : 0),
                               thread.held_ns});
    }
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct calls_watch *watch = pointer;

    (void)progress;
    if (!is_last)
        return;
    end_threads(watch);
    watch->program->has_heard |= watch->gauges > 0;

    g_autofree char *text = g_strconcat(
        "it did not load the agent of --calls, so it has no calls. ",
        watch->why_no_agent ? watch->why_no_agent : "Let it keep allocbpf's environment.", NULL);

    source_warn(watch->context, watch->target, watch->gauges ? NULL : text);
}

static void disarm(void *watch)
{
    g_ptr_array_set_size(((struct calls_watch *)watch)->links, 0);
}

static void release(void *pointer)
{
    struct calls_watch *watch = pointer;

    g_hash_table_unref(watch->methods);
    g_hash_table_unref(watch->threads);
    shadow_stack_free(watch->book);
    g_free(watch->why_no_agent);
    g_ptr_array_unref(watch->links);
    g_free(watch);
}

static void finish(const struct source_context *context, void *pointer)
{
    const struct calls_program *program = pointer;

    for (char **pattern = context->config->calls; program->has_heard && *pattern; pattern++) {
        g_autofree char *text =
            g_strdup_printf("no method that ran matches --calls %s. A pattern ends in a method's "
                            "name, as Cart.Add or Shop.Cart.* do.",
                            *pattern);

        if (!g_hash_table_contains(program->matched, *pattern))
            event_emit(context->sink,
                       &(struct event){EVENT_WARNING, .time_ns = now_ns(), .warning = text});
    }
}

const struct source_ops calls_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .disarm = disarm,
    .release = release,
    .finish = finish,
};
