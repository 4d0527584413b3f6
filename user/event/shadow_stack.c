#include "shadow_stack.h"

#include "word_keys.h"

#define MAX_OPEN_CALLS (1U << 20) /* of a thread */
#define MAX_SHOWN_CALLS (MAX_STACK_DEPTH - 2)
#define MAX_MISSING_EXITS 4096

struct open_call {
    uint32_t method, stack;
    uint64_t sp;
};

struct shadow_stack {
    struct catalog *catalog;
    struct event_sink sink;
    GHashTable *threads; /* event_thread -> a GArray of struct open_call */
};

struct shadow_stack *shadow_stack_new(struct catalog *catalog, struct event_sink sink)
{
    struct shadow_stack shadow = {
        catalog, sink, g_hash_table_new_full(hash_word, NULL, NULL, (GDestroyNotify)g_array_unref)};

    return g_memdup2(&shadow, sizeof(shadow));
}

void shadow_stack_free(struct shadow_stack *shadow)
{
    g_hash_table_unref(shadow->threads);
    g_free(shadow);
}

/* `depth` counts from 1. */
static const struct open_call *call_at(const GArray *calls, guint depth)
{
    static const struct open_call none;

    return depth ? &g_array_index(calls, struct open_call, depth - 1) : &none;
}

/* Only the first of the events that one step makes has any time before it. */
static void emit(const struct shadow_stack *shadow, const GArray *calls, struct event *event,
                 enum call_step step)
{
    event->call.step = step;
    event->call.stack = call_at(calls, calls->len)->stack;
    event->call.caller = call_at(calls, calls->len - 1)->stack;
    event_emit(shadow->sink, event);
    event->call.cost_ns = event->call.off_ns = 0;
}

static void leave_to(const struct shadow_stack *shadow, GArray *calls, struct event *event,
                     guint depth, enum call_step step)
{
    for (; calls->len > depth; g_array_set_size(calls, calls->len - 1))
        emit(shadow, calls, event, step);
}

/* A stack that is too deep loses its middle, so that both ends keep their figures. */
static uint32_t stack_to_build_on(const struct shadow_stack *shadow, const GArray *calls)
{
    if (calls->len <= MAX_SHOWN_CALLS)
        return call_at(calls, calls->len)->stack;
    return catalog_stack(shadow->catalog, call_at(calls, MAX_SHOWN_CALLS)->stack,
                         catalog_intern(shadow->catalog, ID_METHOD, NAME_TRUNCATED));
}

static void enter(const struct shadow_stack *shadow, GArray *calls, struct event *event,
                  struct open_call call)
{
    enum call_step step = event->call.step;
    guint depth = MIN(calls->len, MAX_OPEN_CALLS - 1);

    while (call.sp && depth && call_at(calls, depth)->sp <= call.sp)
        depth--;
    leave_to(shadow, calls, event, depth, CALL_THROWN);
    call.stack = catalog_stack(shadow->catalog, stack_to_build_on(shadow, calls), call.method);
    emit(shadow, g_array_append_val(calls, call), event, step);
}

static void leave(const struct shadow_stack *shadow, GArray *calls, struct event *event,
                  uint32_t method)
{
    for (guint depth = calls->len; depth && calls->len - depth <= MAX_MISSING_EXITS; depth--) {
        if (call_at(calls, depth)->method == method) {
            leave_to(shadow, calls, event, depth - 1, event->call.step);
            return;
        }
    }
}

void shadow_stack_step(struct shadow_stack *shadow, const struct event *event, uint32_t method,
                       uint64_t sp)
{
    void *thread = GSIZE_TO_POINTER(event_thread(event));
    GArray *calls = g_hash_table_lookup(shadow->threads, thread);
    struct event copy = *event;

    if (!calls)
        g_hash_table_insert(shadow->threads, thread,
                            calls = g_array_new(false, false, sizeof(struct open_call)));
    if (call_is_entry(&event->call))
        enter(shadow, calls, &copy, (struct open_call){method, .sp = sp});
    else
        leave(shadow, calls, &copy, method);
}

void shadow_stack_end_thread(struct shadow_stack *shadow, const struct event *event)
{
    void *thread = GSIZE_TO_POINTER(event_thread(event));
    GArray *calls = g_hash_table_lookup(shadow->threads, thread);
    struct event copy = *event;

    if (calls)
        leave_to(shadow, calls, &copy, 0, CALL_LEAVE);
    g_hash_table_remove(shadow->threads, thread);
}

uint32_t shadow_stack_stack(struct shadow_stack *shadow, uint64_t thread)
{
    const GArray *calls = g_hash_table_lookup(shadow->threads, GSIZE_TO_POINTER(thread));

    return calls ? call_at(calls, calls->len)->stack : STACK_EMPTY;
}
