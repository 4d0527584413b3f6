/* Entries and exits of the methods that match --calls, from our agent in the target. */
#include "agents.h"
#include "calls_records.h"
#include "shadow_stack.h"
#include "source.h"
#include "usdt_probes.h"
#include "word_keys.h"

#include <allocbpf/call_pattern.h>
#include <allocbpf/hooks.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <calls.skel.h>

#define GAUGES_IN_THE_MEAN 32
#define MOST_OVER_THE_MEAN 3 /* more than that many times is an interrupt */

static const struct usdt_probe hook_probe = {"allocbpf", "hook"};

struct calls_shared {
    char *agents;        /* their folder */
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

struct calls_state {
    struct source_state base; /* its threads are struct calling_thread */
    struct calls_bpf *program;
    struct calls_shared *shared;
    char *why_no_agent; /* or NULL */
    struct shadow_stack *calls;
    GHashTable *methods; /* handle -> struct method */
    unsigned unloads;
    double probe_ns; /* the running mean */
    uint64_t gauges;
};

SOURCE_PROGRAM(calls_bpf)

static void setup(struct source *source)
{
    ((struct calls_shared *)source->shared)->matched = g_hash_table_new(NULL, NULL);
}

static void clear(struct source *source)
{
    struct calls_shared *shared = source->shared;

    g_clear_pointer(&shared->matched, g_hash_table_unref);
    g_free(shared->agents);
}

static bool prepare_launch(const struct record_config *config, char ***environment, GError **error)
{
    g_autofree char *agents = agents_find(error), *patterns = g_strjoinv("\n", config->calls);
    const char *problem = NULL;

    if (!agents)
        return false;
    *environment = runtime_prepare_calls_launch(*environment, agents, &problem);
    *environment = g_environ_setenv(*environment, HOOK_PATTERNS_VARIABLE, patterns, true);
    if (problem)
        g_message("warning: %s", problem);
    return true;
}

/* The agent is armed by its file, since the target may not have loaded it yet. */
static bool arm(void *pointer, GError **error)
{
    struct calls_state *state = pointer;
    const struct source_context *context = state->base.context;
    const struct runtime *runtime = state->base.runtime;
    struct calls_bpf *bpf = state->program = state->base.source->program;
    struct calls_shared *shared = state->shared = state->base.source->shared;

    state->calls = shadow_stack_new(state->base.catalog, context->sink);
    state->methods = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    if (runtime->ops->why_no_agent)
        state->why_no_agent = runtime->ops->why_no_agent(runtime);
    if (!shared->agents && !(shared->agents = agents_find(error)))
        return false;

    g_autofree char *path = g_build_filename(shared->agents, runtime->ops->agent, NULL);

    return source_arm_tracepoint(bpf->progs.on_thread_exit, &bpf->links.on_thread_exit, error) &&
           source_arm_tracepoint(bpf->progs.on_exec, &bpf->links.on_exec, error) &&
           source_arm_tracepoint(bpf->progs.on_switch, &bpf->links.on_switch, error) &&
           usdt_arm_file(&(struct usdt_arming){&state->base, bpf->progs.on_hook, &hook_probe}, path,
                         error);
}

static uint32_t name_method(struct calls_state *state, const struct symbol *symbol)
{
    for (char **pattern = state->base.context->config->calls; symbol->name && *pattern; pattern++) {
        if (call_patterns_match(*pattern, symbol->name))
            g_hash_table_add(state->shared->matched, *pattern);
    }
    return catalog_intern_as(state->base.catalog, ID_METHOD,
                             symbol->name ? symbol->name : NAME_UNKNOWN, symbol->form);
}

/* A runtime also unloads as it ends, and then an old name is better than none. */
static uint32_t method_of(struct calls_state *state, uint64_t handle)
{
    struct method *method = find_or_add_word(state->methods, handle, sizeof(*method));

    if (method->id && method->unloads == state->unloads)
        return method->id;

    const struct symbol *symbol = symbolizer_method(state->base.target->symbolizer, handle);

    if (!method->id || (symbol->name && !strstr(symbol->name, NAME_UNKNOWN)))
        method->id = name_method(state, symbol);
    method->unloads = state->unloads;
    return method->id;
}

/* The first probes are slow, so they are soon forgotten. */
static void gauge(struct calls_state *state, uint64_t ns)
{
    double sample_ns =
        state->gauges ? MIN((double)ns, MOST_OVER_THE_MEAN * state->probe_ns) : (double)ns;
    uint64_t weight = MIN(state->gauges / 4 + 1, GAUGES_IN_THE_MEAN);

    state->gauges++;
    state->probe_ns += (sample_ns - state->probe_ns) / (double)weight;
}

static void account(struct calls_state *state, struct calling_thread *thread,
                    const struct call_record *record)
{
    const struct call_record *last = &thread->last;
    uint64_t passed_ns = record->header.time_ns - MIN(last->header.time_ns, record->header.time_ns);
    uint64_t off_ns = MIN(record->off_ns - MIN(last->off_ns, record->off_ns), passed_ns);
    uint64_t held_ns = record->held_ns - MIN(last->held_ns, record->held_ns);
    uint64_t ns = passed_ns - off_ns;

    if (last->step == HOOK_GAUGE && !off_ns && !held_ns)
        gauge(state, ns);
    thread->cost_ns += last->step == HOOK_GAUGE ? ns : held_ns + (uint64_t)state->probe_ns;
    thread->off_ns += off_ns;
    thread->last = *record;
}

static void take_record(struct calls_state *state, const struct call_record *record)
{
    static const enum call_step steps[] = {
        [HOOK_ENTER] = CALL_ENTER, [HOOK_LEAVE] = CALL_LEAVE, [HOOK_THROWN] = CALL_THROWN};
    struct calling_thread *thread =
        find_or_add_word(state->base.threads, record->header.tid, sizeof(*thread));

    account(state, thread, record);

    struct event event = source_event(&state->base, EVENT_CALL, &record->header);

    event.call = (struct event_call){.cost_ns = thread->cost_ns, thread->off_ns};
    if (record->step == HOOK_EXIT) {
        shadow_stack_end_thread(state->calls, &event);
        g_hash_table_remove(state->base.threads, GUINT_TO_POINTER(event.tid));
    } else if (record->step < G_N_ELEMENTS(steps) && record->method) {
        event.call.step = steps[record->step];
        shadow_stack_step(state->calls, &event, method_of(state, record->method), record->sp);
        thread->cost_ns = thread->off_ns = 0;
    }
}

static void consume(void *pointer, const struct record_header *record)
{
    struct calls_state *state = pointer;

    state->unloads += record->kind == RECORD_UNLOAD;
    if (record->kind == RECORD_CALL)
        take_record(state, (const struct call_record *)record);
}

/* Calls that are open when the recording ends count up to then. */
static void end_threads(struct calls_state *state)
{
    int fd = bpf_map__fd(state->program->maps.threads);
    struct call_thread thread;
    uint32_t id = 0;

    for (int i = 0; i < MAX_CALLING_THREADS && !bpf_map_get_next_key(fd, i ? &id : NULL, &id);
         i++) {
        if (bpf_map_lookup_elem(fd, &id, &thread) || thread.target != state->base.target->index)
            continue;

        uint64_t time_ns = now_ns();

        take_record(state, &(struct call_record){
                               {.tid = thread.tid, time_ns},
                               HOOK_EXIT,
                               .off_ns = thread.off_ns +
                                         (thread.switches % 2 ? time_ns - thread.switched_ns : 0),
                               thread.held_ns});
    }
}

static void flush(void *pointer, bool is_last)
{
    struct calls_state *state = pointer;

    if (!is_last)
        return;
    end_threads(state);
    state->shared->has_heard |= state->gauges > 0;
    if (!state->gauges)
        source_warn(&state->base, "it did not load the agent of --calls, so it has no calls. %s",
                    state->why_no_agent ? state->why_no_agent
                                        : "Let it keep allocbpf's environment.");
}

static void release(void *pointer)
{
    struct calls_state *state = pointer;

    g_hash_table_unref(state->methods);
    shadow_stack_free(state->calls);
    g_free(state->why_no_agent);
}

static void finish(struct source *source)
{
    const struct calls_shared *shared = source->shared;

    for (char **pattern = source->context->config->calls; shared->has_heard && *pattern;
         pattern++) {
        if (!g_hash_table_contains(shared->matched, *pattern))
            source_note(source->context, NULL, EVENT_WARNING,
                        "no method that ran matches --calls %s. A pattern ends in a method's "
                        "name, as Cart.Add or Shop.Cart.* do.",
                        *pattern);
    }
}

const struct source_ops calls_source = {
    .modes = MODE_CALLS,
    .holds_often = true,
    .open = open_program,
    .shared_bytes = sizeof(struct calls_shared),
    .setup = setup,
    .finish = finish,
    .clear = clear,
    .prepare_launch = prepare_launch,
    .state_bytes = sizeof(struct calls_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .release = release,
};
