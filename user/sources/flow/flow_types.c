#include "flow_types.h"

#include "coreclr/coreclr_managed.h"
#include "http_layout.h"
#include "stacks.h"

#define MAX_STATES 1024 /* whose frames are kept */

struct entry {
    struct known_type known;
    GArray *frames; /* struct frame_tags, by state from STATE_RUNNING on; or NULL */
};

struct flow_types {
    const struct target *target;
    struct coreclr_objects *objects;
    GHashTable *entries; /* handle -> struct entry */
};

/* Types that stand between a task and what it continues with, by the ends of their names. */
static const struct link {
    const char *type, *field;
} links[] = {
    {"System.Delegate", "_target"},
    {"+ContinuationWrapper", "_continuation"},
    {".Tasks.AwaitTaskContinuation", "m_action"},
    {".Tasks.ContinueWithTaskContinuation", "m_task"},
    {"System.Collections.Generic.List`1", "_items"},
    /* These two are on the way to an ExecutionContext's values. */
    {"+MultiElementAsyncLocalValueMap", "_keyValues"},
    {"+ManyElementAsyncLocalValueMap", "_entries"},
};

static void entry_free(void *entry)
{
    g_clear_pointer(&((struct entry *)entry)->frames, g_array_unref);
    g_free(entry);
}

struct flow_types *flow_types_new(const struct target *target)
{
    const struct flow_types types = {target, coreclr_objects_of(target->runtime->managed),
                                     g_hash_table_new_full(NULL, NULL, NULL, entry_free)};

    return g_memdup2(&types, sizeof(types));
}

void flow_types_free(struct flow_types *types)
{
    if (!types)
        return;
    g_hash_table_unref(types->entries);
    coreclr_objects_free(types->objects);
    g_free(types);
}

void flow_types_forget(struct flow_types *types)
{
    g_hash_table_remove_all(types->entries);
    coreclr_objects_forget(types->objects);
}

struct coreclr_objects *flow_types_objects(const struct flow_types *types)
{
    return types->objects;
}

/* Of a field in what begins at `start`. 0 if it has none, or that is too far for BPF's table. */
static uint16_t offset_in(struct coreclr_objects *objects, uint64_t type, uint32_t start,
                          const char *name)
{
    struct coreclr_field field;

    return start && coreclr_field(objects, type, name, &field) && start + field.offset <= UINT16_MAX
               ? (uint16_t)(start + field.offset)
               : 0;
}

static uint16_t offset_of(struct coreclr_objects *objects, uint64_t type, const char *name)
{
    return offset_in(objects, type, OBJECT_FIELDS_OFFSET, name);
}

/* A field does not tell its struct's type. The open one serves, since references come first. */
static uint16_t continuation_in_source(struct coreclr_objects *objects, uint64_t type,
                                       const char *source)
{
    uint16_t start = offset_of(objects, type, source);
    uint64_t core =
        start ? coreclr_type_named(objects, CORE_LIBRARY, "*.ManualResetValueTaskSourceCore`1") : 0;

    return offset_in(objects, core, start, "_continuationState");
}

/* Its fields begin at `start`. Returns false unless it is an async method's, as C# or Visual Basic
 * makes them. */
static bool describe_machine(struct coreclr_objects *objects, uint64_t machine, uint32_t start,
                             struct known_type *known)
{
    bool is_basic = offset_in(objects, machine, start, "$Builder");
    uint32_t offsets[MAX_AWAITER_FIELDS];

    if (!is_basic && !offset_in(objects, machine, start, "<>t__builder"))
        return false;

    size_t count = coreclr_offsets_like(objects, machine, is_basic ? "$A" : "<>u__", offsets,
                                        MAX_AWAITER_FIELDS - 1);

    for (size_t i = 0; i < count; i++)
        known->awaiters[i] = start + offsets[i] <= UINT16_MAX ? (uint16_t)(start + offsets[i]) : 0;
    known->flow.state = offset_in(objects, machine, start, is_basic ? "$State" : "<>1__state");
    known->move_next = coreclr_method_named(objects, machine, "MoveNext");
    return known->flow.state;
}

static void describe_box(struct coreclr_objects *objects, uint64_t box, struct known_type *known)
{
    uint64_t machine = coreclr_last_argument(objects, box);
    uint16_t start = offset_of(objects, box, "StateMachine");
    struct coreclr_field field;

    known->flow = (struct flow_type){
        FLOW_LINK, known->task_flags ? offset_of(objects, box, "m_continuationObject")
                                     : continuation_in_source(objects, box, "_valueTaskSource")};
    known->flow.context = offset_of(objects, box, "Context");
    if (!known->flow.context)
        known->flow.context = offset_of(objects, box, "m_stateObject");
    if (coreclr_field(objects, box, "StateMachine", &field) && !field.is_struct) {
        known->flow.kind = FLOW_BOX_OF_CLASS;
        known->flow.other = start;
    } else if (describe_machine(objects, machine, start, known)) {
        known->flow.kind = FLOW_BOX;
        if (strstr(coreclr_name_of(objects, machine), ROOT_MACHINE))
            known->flow.other = offset_in(objects, machine, start, "<>4__this");
    }
}

static struct flow_type protocol_type(struct coreclr_objects *objects, uint64_t type)
{
    uint64_t stream_context = coreclr_ancestor(objects, type, ".Http2Stream")
                                  ? coreclr_type_named(objects, KESTREL, "*.Http2StreamContext")
                                  : 0;
    uint32_t host_context = 0;
    struct flow_type flow = {FLOW_PROTOCOL, .state = offset_of(objects, type, "_requestCount"),
                             .other = offset_of(objects, stream_context, "StreamId")};

    /* It is an explicit implementation of an interface's property. */
    if (coreclr_offsets_like(
            objects, type, "Microsoft.AspNetCore.Hosting.Server.Abstractions.IHostContextContainer",
            &host_context, 1))
        flow.next = (uint16_t)(OBJECT_FIELDS_OFFSET + host_context);
    return flow;
}

static struct flow_type link_type(struct coreclr_objects *objects, uint64_t type)
{
    uint32_t element_bytes = 0;
    uint64_t element = coreclr_element_type(objects, type, &element_bytes);

    if (!strcmp(coreclr_name_of(objects, element), "System.Object"))
        return (struct flow_type){FLOW_LINK, ARRAY_ELEMENTS_OFFSET};
    for (const struct link *link = links; link < links + G_N_ELEMENTS(links); link++) {
        if (coreclr_ancestor(objects, type, link->type))
            return (struct flow_type){FLOW_LINK, offset_of(objects, type, link->field)};
    }
    return (struct flow_type){FLOW_OTHER};
}

static void describe(struct coreclr_objects *objects, uint64_t type, struct known_type *known)
{
    uint64_t box = coreclr_ancestor(objects, type, "+AsyncStateMachineBox`1");
    const char *name = coreclr_name_of(objects, type);

    box = box ? box : coreclr_ancestor(objects, type, "+StateMachineBox`1");
    if (coreclr_ancestor(objects, type, "System.Threading.Tasks.Task"))
        known->task_flags = offset_of(objects, type, "m_stateFlags");
    if (box) {
        describe_box(objects, box, known);
    } else if (known->task_flags) {
        known->flow =
            (struct flow_type){FLOW_TASK, offset_of(objects, type, "m_continuationObject"),
                               known->task_flags, offset_of(objects, type, "m_action"),
                               offset_of(objects, type, "m_contingentProperties")};
        known->is_lock = g_str_has_suffix(name, ".SemaphoreSlim+TaskNode");
        known->is_delay = coreclr_ancestor(objects, type, ".Task+DelayPromise");
    } else if (coreclr_ancestor(objects, type, ".Internal.Http.HttpProtocol")) {
        known->flow = protocol_type(objects, type);
    } else if (strchr(name, '+') && describe_machine(objects, type, OBJECT_FIELDS_OFFSET, known)) {
        known->flow.kind = FLOW_MACHINE;
        known->flow.next = continuation_in_source(objects, type, "<>v__promiseOfValueOrEnd");
    } else {
        known->flow = link_type(objects, type);
    }
}

/* Whatever is no type has no entry, so that stray words cannot fill the table. */
static struct entry *entry_of(struct flow_types *types, uint64_t handle)
{
    struct entry *entry = g_hash_table_lookup(types->entries, GSIZE_TO_POINTER(handle));

    if (entry || !coreclr_is_type(types->objects, handle))
        return entry;
    entry = g_new0(struct entry, 1);
    describe(types->objects, handle, &entry->known);
    g_hash_table_insert(types->entries, GSIZE_TO_POINTER(handle), entry);
    return entry;
}

const struct known_type *flow_types_get(struct flow_types *types, uint64_t handle)
{
    static const struct known_type other;
    const struct entry *entry = entry_of(types, handle);

    return entry ? &entry->known : &other;
}

uint32_t flow_types_push(struct flow_types *types, struct catalog *catalog, uint32_t caller,
                         struct awaiter awaiter)
{
    struct entry *entry = entry_of(types, awaiter.type_handle);
    int32_t state =
        awaiter.state >= 0 && awaiter.state < MAX_STATES ? (int32_t)awaiter.state : STATE_RUNNING;
    guint index = (guint)(state - STATE_RUNNING);

    if (!entry || !entry->known.move_next.token)
        return caller;
    if (!entry->frames)
        entry->frames = g_array_new(false, true, sizeof(struct frame_tags));
    g_array_set_size(entry->frames, MAX(entry->frames->len, index + 1));

    struct frame_tags *frame = &g_array_index(entry->frames, struct frame_tags, index);

    if (!frame->method)
        *frame = stacks_awaiter(types->target->stacks, &entry->known.move_next, state);
    return frame->method ? catalog_stack_at(catalog, caller, frame->method, frame->location)
                         : caller;
}
