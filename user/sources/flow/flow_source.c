#include "flow_source.h"

#include "coreclr/coreclr_managed.h"
#include "http_layout.h"
#include "request_labels.h"
#include "resumption.h"

#include <allocbpf/units.h>
#include <bpf/bpf.h>

#define KEPT_FLOWS 2 /* a burst's stack is unwound only when its next record has come */
#define USER_SPACE_BYTES (UINT64_C(1) << 47)
#define LOWEST_OBJECT (UINT64_C(1) << 16)
#define LABELS_LIFE_NS (100 * NS_PER_MS) /* the catalog uses the id of a trace again */
/* A service without routing never has all the parts. */
#define QUICK_LOOKS 500
#define QUICK_REST_NS (2 * NS_PER_MS)
#define REST_PER_LOOK 1000

struct flow_thread {
    struct flow_record flows[KEPT_FLOWS]; /* the newest first */
    char trace[TRACE_BYTES];              /* these two are its last sample's */
    uint32_t route_labels, labels;
    uint64_t labeled_ns;
};

struct flow_state {
    struct source_state base;
    struct flow_reader reader;
    GHashTable *server_types; /* a set. They are never unloaded */
    uint64_t next_look_ns, next_urgent_look_ns;
    unsigned urgent_looks;
};

struct flow_shared {
    uint16_t epoch;
};

extern const struct source_ops flow_source;

static struct flow_state *state_of(const struct source_state *peer)
{
    struct flow_state *state = source_peer(peer, &flow_source);

    return state && state->reader.types ? state : NULL;
}

struct flow_reader *flow_reader_of(const struct source_state *peer)
{
    struct flow_state *state = state_of(peer);

    return state ? &state->reader : NULL;
}

static void look(struct flow_state *state)
{
    struct flow_target *target = &state->reader.target;
    struct runtime *runtime = state->base.runtime;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct heap_tables tables;

    if (target->heap_start == LOWEST_OBJECT && runtime->ops->find_heap_tables(runtime, &tables)) {
        target->heap_start = tables.lowest;
        target->heap_bytes = tables.highest - tables.lowest;
    }
    http_layout_find(flow_types_objects(state->reader.types), &target->http);
    bpf_map_update_elem(uprobes_map_fd(state->base.context->uprobes, MAP_FLOW_TARGETS),
                        &state->base.pid, target, BPF_ANY);

    uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

    state->next_look_ns = now_ns() + REST_PER_LOOK * cost_ns;
}

void flow_update_layout(const struct source_state *peer)
{
    struct flow_state *state = state_of(peer);

    if (!http_layout_is_whole(&state->reader.target.http) &&
        now_ns() >= state->next_urgent_look_ns) {
        look(state);
        state->next_urgent_look_ns =
            state->urgent_looks++ < QUICK_LOOKS ? now_ns() + QUICK_REST_NS : state->next_look_ns;
    }
}

/* Returns whether it is new, and a part of the web server. */
static bool teach(struct flow_state *state, uint64_t handle)
{
    uint64_t key = flow_type_key(&state->reader.target, handle);
    const struct flow_type *type = &flow_types_get(state->reader.types, handle)->flow;
    bool is_root = type->kind == FLOW_BOX && type->other;

    if (is_root)
        state->reader.target.http.root_protocol = type->other;
    if (type->kind != FLOW_OTHER)
        bpf_map_update_elem(state->reader.types_fd, &key, type, BPF_ANY);
    return (is_root || type->kind == FLOW_PROTOCOL) &&
           g_hash_table_add(state->server_types, GSIZE_TO_POINTER(handle));
}

void flow_teach_type(const struct source_state *peer, uint64_t handle)
{
    struct flow_state *state = state_of(peer);

    if (teach(state, handle))
        look(state);
}

/* Otherwise the first samples would lack their awaiters, while BPF asks about one after another. */
static void teach_loaded_types(struct flow_state *state)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));

    coreclr_derived_instantiations(flow_types_objects(state->reader.types), types);
    for (guint i = 0; i < types->len; i++)
        teach(state, g_array_index(types, uint64_t, i));
}

static uint32_t labels_of(struct flow_state *state, struct flow_thread *thread,
                          const struct request_text *text)
{
    g_autofree char *route = request_route(text);
    struct event_labels labels = {.values[LABEL_ROUTE] = route ? route : NAME_BEFORE_ROUTING};
    uint32_t route_labels = catalog_labels(state->base.catalog, &labels);
    char trace[TRACE_BYTES];

    request_trace(text, trace);
    if (route_labels != thread->route_labels || strcmp(trace, thread->trace) != 0 ||
        state->base.context->drained_ns - thread->labeled_ns > LABELS_LIFE_NS) {
        thread->labeled_ns = state->base.context->drained_ns;
        labels.values[LABEL_TRACE] = trace;
        thread->route_labels = route_labels;
        thread->labels = catalog_labels(state->base.catalog, &labels);
        g_strlcpy(thread->trace, trace, sizeof(thread->trace));
    }
    return thread->labels;
}

static uint32_t awaiters_of(struct flow_state *state, const struct flow_record *flow)
{
    struct catalog *catalog = state->base.catalog;
    uint32_t stack = STACK_EMPTY;

    for (uint32_t i = MIN(flow->count, MAX_AWAITERS); i-- > (flow->runner == RUNNER_BOX);) {
        stack = flow_types_push(state->reader.types, catalog, stack, flow->awaiters[i]);
        if (i == MAX_AWAITERS - 1 && flow->count > MAX_AWAITERS)
            stack =
                catalog_stack(catalog, stack, catalog_intern(catalog, ID_METHOD, NAME_TRUNCATED));
    }
    return stack;
}

static const struct flow_record *flow_of(struct flow_state *state, struct flow_thread *thread,
                                         const struct stack_sample *sample)
{
    if (sample->is_asleep) {
        flow_reader_find(&state->reader, sample, &thread->flows[KEPT_FLOWS - 1]);
        thread->flows[KEPT_FLOWS - 1].header.time_ns = 0;
        return &thread->flows[KEPT_FLOWS - 1];
    }
    for (size_t i = 0; i < KEPT_FLOWS && sample->time_ns; i++) {
        if (thread->flows[i].header.time_ns == sample->time_ns)
            return &thread->flows[i];
    }
    return NULL;
}

static struct logical_stack find_logical_stack(void *pointer, const struct stack_sample *sample,
                                               const struct stack_frame *frames, size_t count)
{
    struct flow_state *state = pointer;
    struct flow_thread *thread = source_thread(&state->base, sample->tid, sizeof(*thread));
    const struct flow_record *flow = flow_of(state, thread, sample);
    struct logical_stack logical = {0};

    if (!flow)
        return logical;

    const struct il_code *move_next =
        &flow_types_get(state->reader.types,
                        flow->runner == RUNNER_BOX ? flow->awaiters[0].type_handle : 0)
             ->move_next;

    logical.own_frames =
        frames_of_runner(flow, symbolizer_method_with(state->base.target->symbolizer, move_next),
                         sample, frames, count);
    if (!logical.own_frames)
        return logical;
    logical.awaiters = awaiters_of(state, flow);
    if (!flow->protocol || !(state->base.modes & MODE_REQUESTS))
        return logical;
    logical.flow = (struct stack_flow){labels_of(state, thread, &flow->request), flow->protocol};
    logical.flow.route = thread->route_labels;
    return logical;
}

static void begin_epoch(struct flow_state *state)
{
    g_autoptr(GList) lasting = g_hash_table_get_keys(state->server_types);

    state->reader.target.epoch = ++((struct flow_shared *)state->base.source->shared)->epoch;
    flow_types_forget(state->reader.types);
    for (const GList *each = lasting; each; each = each->next)
        teach(state, GPOINTER_TO_SIZE(each->data));
}

static bool arm(void *pointer, GError **error G_GNUC_UNUSED)
{
    struct flow_state *state = pointer;
    const struct target *target = state->base.target;
    const struct coreclr_view *clr = coreclr_view_of(target->runtime->managed);

    state->server_types = g_hash_table_new(NULL, NULL);
    if (!clr) {
        source_warn(&state->base, "only .NET's awaiters can be read, so here a continuation's "
                                  "stack begins where it is resumed.");
        return true;
    }
    state->reader = (struct flow_reader){
        {LOWEST_OBJECT, USER_SPACE_BYTES, (uint16_t)target->index,
         .type_class = (uint16_t)clr->layout.type_class, (uint16_t)clr->layout.class_type},
        target->process,
        flow_types_new(target),
        uprobes_map_fd(state->base.context->uprobes, MAP_FLOW_TYPES)};
    begin_epoch(state);
    teach_loaded_types(state);
    look(state);
    stacks_set_flow_finder(state->base.stacks, (struct flow_finder){find_logical_stack, state});
    return true;
}

static void consume(void *pointer, const struct record_header *record)
{
    struct flow_state *state = pointer;

    if (!state->reader.types)
        return;
    if (record->kind == RECORD_FLOW) {
        struct flow_thread *thread = source_thread(&state->base, record->tid, sizeof(*thread));

        thread->flows[1] = thread->flows[0];
        thread->flows[0] = *(const struct flow_record *)record;
    } else if (record->kind == RECORD_FLOW_TYPE) {
        flow_teach_type(&state->base, ((const struct flow_type_record *)record)->type_handle);
    } else if (record->kind == RECORD_UNLOAD) {
        begin_epoch(state);
        look(state);
    }
}

static void tick(void *pointer)
{
    struct flow_state *state = pointer;

    if (state->reader.types && now_ns() >= state->next_look_ns)
        look(state);
}

static void release(void *pointer)
{
    struct flow_state *state = pointer;

    bpf_map_delete_elem(uprobes_map_fd(state->base.context->uprobes, MAP_FLOW_TARGETS),
                        &state->base.pid);
    stacks_set_flow_finder(state->base.stacks, (struct flow_finder){0});
    flow_types_free(state->reader.types);
    g_hash_table_unref(state->server_types);
}

const struct source_ops flow_source = {
    .modes = MODE_ASYNC,
    .allows_delay = true,
    .shared_bytes = sizeof(struct flow_shared),
    .state_bytes = sizeof(struct flow_state),
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .rest = source_can_rest,
    .release = release,
};
