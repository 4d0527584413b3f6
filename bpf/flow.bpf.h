/* Finds the current thread's flow, at the moment of a sample: a little later it has moved on. */
#pragma once

#include "collector.bpf.h"
#include "stack.bpf.h"

#include <allocbpf/flow_walk.h>

#define LOWEST_TYPE (1U << 16)
#define MAX_VALUE_WORDS 128
#define MAX_ACTIVITY_DEPTH 8
#define CANONICAL_MARKS 3ULL /* on a link to another type, in place of one to a class */

/* The recorder puts its own in place of these three. */
MAP(HASH, MAX_TARGETS, __u32, struct flow_target) flow_targets SEC(".maps");
MAP(LRU_HASH, 1, __u64, struct flow_type) flow_types SEC(".maps");
MAP(ARRAY, 1, __u32, struct recent_protocols) protocols SEC(".maps");

FLOW_STEP void flow_read(const struct flow_target *target UNUSED, void *bytes, __u32 size,
                         __u64 address)
{
    bpf_probe_read_user(bytes, size, (const void *)address);
}

/* A word of a stack may be stale, or point into the middle of an object. */
static __always_inline bool is_type(const struct flow_target *target, __u64 handle)
{
    __u64 class = read_word(handle + target->type_class);

    if (class & CANONICAL_MARKS) {
        handle = class & ~CANONICAL_MARKS;
        class = read_word(handle + target->type_class);
    }
    return class && read_word(class + target->class_type) == handle;
}

/* Until the recorder has answered, it is FLOW_OTHER. */
__noinline int ask_about_type(const struct flow_target *target, __u64 handle)
{
    if (!target || !is_type(target, handle))
        return 0;

    __u64 key = flow_type_key(target, handle);
    const struct flow_type other = {FLOW_OTHER};
    struct flow_type_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

    if (!record)
        return 0;
    bpf_map_update_elem(&flow_types, &key, &other, BPF_NOEXIST);
    *record = (struct flow_type_record){
        header_for(RECORD_FLOW_TYPE, sizeof(*record), target->index, 0, bpf_ktime_get_ns()),
        handle};
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}

FLOW_STEP struct flow_type flow_type_of(const struct flow_target *target, __u64 type_handle)
{
    if (type_handle < LOWEST_TYPE || type_handle >> ADDRESS_BITS)
        return (struct flow_type){0};

    __u64 key = flow_type_key(target, type_handle);
    const struct flow_type *known = bpf_map_lookup_elem(&flow_types, &key);

    if (known)
        return *known;
    ask_about_type(target, type_handle);
    return (struct flow_type){0};
}

/* These are global functions so that each is verified once. */

__noinline int consider_word(const struct flow_target *target, struct flow_record *flow, __u64 word,
                             __u64 slot)
{
    return target && flow ? (int)flow_consider(target, flow, word, slot) : FLOW_NOT_IT;
}

__noinline int follow_awaiter(const struct flow_target *target, struct flow_record *flow)
{
    if (target && flow)
        flow_follow(target, flow);
    return 0;
}

__noinline int read_request(const struct flow_target *target, __u64 protocol,
                            struct request_text *text)
{
    if (target && text)
        flow_read_request(target, protocol, text);
    return 0;
}

struct flow_search {
    const struct flow_target *target;
    struct flow_record *flow;
    __u64 sp;
};

/* For words that are read one after another, and counted from 0. */
static __always_inline __u64 word_in_window(struct flow_record *flow, __u64 address, __u64 index)
{
    barrier_var(index);
    index %= FLOW_WINDOW_WORDS;
    if (!index)
        bpf_probe_read_user(flow->window, sizeof(flow->window), (const void *)address);
    return flow->window[index];
}

static long search_word(__u32 number, void *context)
{
    const struct flow_search *search = context;
    struct flow_record *flow = search->flow;
    __u64 slot = search->sp + sizeof(slot) * number, word = word_in_window(flow, slot, number);

    if (!flow_is_in_heap(search->target, word))
        return 0;

    /* Most of a stack's pointers are a few objects, handed from frame to frame. */
    __u64 *last = &flow->passed[word / sizeof(word) % FLOW_PASSED_WORDS];

    if (*last == word)
        return 0;

    int finding = consider_word(search->target, flow, word, slot);

    if (finding == FLOW_NOT_IT)
        *last = word;
    flow->depth += finding == FLOW_FOUND ? number * sizeof(word) : 0;
    return finding == FLOW_FOUND;
}

static long hop(__u32 number UNUSED, void *context)
{
    const struct flow_search *search = context;

    follow_awaiter(search->target, search->flow);
    return !search->flow->next;
}

/* Fills in all but the header and the request's text, from `depth` bytes up the stack. The frames
 * of whatever runs have saved the registers that led to it, so the stack is enough. */
static __always_inline void find_flow(const struct flow_target *target, struct flow_record *flow,
                                      __u64 depth)
{
    struct flow_search search = {target, flow,
                                 (read_register(user_registers(), REG_SP) & ~7ULL) + depth};

    select_stack(&flow->header, search.sp);

    __u64 bytes = flow->header.copy_address + flow->header.copy_bytes - search.sp;

    flow->runner = flow->count = 0;
    flow->depth = depth;
    __builtin_memset(flow->passed, 0, sizeof(flow->passed));
    flow->running = flow->next = flow->root = flow->protocol = 0;
    bpf_loop((bytes < MAX_FLOW_STACK_BYTES ? bytes : MAX_FLOW_STACK_BYTES) / sizeof(__u64),
             search_word, &search, 0);
    flow_end_search(flow);
    if (flow->next)
        bpf_loop(MAX_FLOW_HOPS, hop, &search, 0);
}

static __always_inline struct recent_protocols *protocols_of(const struct flow_target *target)
{
    __u32 index = target->index;

    return bpf_map_lookup_elem(&protocols, &index);
}

__noinline int note_protocol(const struct flow_target *target, __u64 protocol)
{
    struct recent_protocols *recent = target ? protocols_of(target) : NULL;
    __u64 index = protocol * 0x9e3779b97f4a7c15ULL >> 32;

    barrier_var(index);
    index %= RECENT_PROTOCOLS;
    if (recent) {
        recent->entries[index].protocol = protocol;
        recent->entries[index].host_context = flow_host_context(target, protocol);
    }
    return 0;
}

struct activity_search {
    const struct flow_target *target;
    __u64 object, activity, protocol;
};

static long search_value(__u32 number, void *context)
{
    struct activity_search *search = context;
    __u64 word = read_word(search->object + sizeof(word) * number);

    if (flow_is_in_heap(search->target, word) &&
        flow_handle_of(search->target, word) == search->target->http.activity_type)
        search->activity = word;
    return search->activity != 0;
}

static long search_protocol(__u32 number, void *context)
{
    struct activity_search *search = context;
    const struct recent_protocols *recent = protocols_of(search->target);
    __u64 index = number;

    barrier_var(index);
    index %= RECENT_PROTOCOLS;
    if (!recent)
        return 0;

    /* A new connection had none when its first request began. */
    __u64 host_context = recent->entries[index].host_context;

    if (!host_context)
        host_context = flow_host_context(search->target, recent->entries[index].protocol);
    if (flow_activity_of(search->target, host_context) != search->activity)
        return 0;
    search->protocol = recent->entries[index].protocol;
    return 1;
}

/* The map of AsyncLocal values that a box or a task has captured, or that one's array. */
__noinline __u64 captured_values(const struct flow_target *target, __u64 runner)
{
    if (!target)
        return 0;

    struct flow_type type = flow_type_of(target, flow_handle_of(target, runner));
    __u64 context = flow_field(target, runner, type.context);

    if (type.kind == FLOW_TASK)
        context = flow_field(target, context, target->http.properties_context);

    __u64 map = flow_field(target, context, target->http.context_values);

    type = flow_type_of(target, flow_handle_of(target, map));
    return type.kind == FLOW_LINK ? flow_field(target, map, type.next) : map;
}

/* A type begins with the size of an element, in the low half of its flags, and then its own. */
static __always_inline __u64 bytes_of(__u64 object)
{
    __u64 sizes = read_word(read_word(object) & ~TYPE_TAG_MASK);

    return (sizes >> 32) +
           ((__s32)sizes < 0 ? (__u16)sizes * (__u64)(__u32)read_word(object + STRING_LENGTH) : 0);
}

/* A continuation may run before its awaiters have caught up with it, and then no chain leads to its
 * request. But it has that one's Activity, which a request gives up as it ends. */
static __always_inline __u64 protocol_by_activity(const struct flow_target *target, __u64 runner)
{
    struct activity_search search = {
        target, target->http.activity_type ? captured_values(target, runner) : 0};

    if (!search.object)
        return 0;

    __u64 words = bytes_of(search.object) / sizeof(words) - 1; /* less the next object's header */

    bpf_loop(words < MAX_VALUE_WORDS ? words : MAX_VALUE_WORDS, search_value, &search, 0);
    for (int i = 0; i < MAX_ACTIVITY_DEPTH; i++) {
        __u64 parent = flow_field(target, search.activity, target->http.activity_parent);

        search.activity = parent ? parent : search.activity;
    }
    if (search.activity)
        bpf_loop(RECENT_PROTOCOLS, search_protocol, &search, 0);
    return search.protocol;
}

/* NULL unless the current process's flows can be read now. A GC moves objects. */
static __always_inline const struct flow_target *current_flow_target(void)
{
    __u32 pid = current_pid();
    const struct flow_target *target = bpf_map_lookup_elem(&flow_targets, &pid);
    const struct collector_state *collector =
        target ? collector_of((__u64)target->index * MAX_POINTS_PER_TARGET) : NULL;

    return collector && !collector->is_paused ? target : NULL;
}

static __always_inline void send_flow_now(__u32 tid, __u64 time_ns)
{
    const struct flow_target *target = current_flow_target();
    struct flow_record *flow = target ? bpf_ringbuf_reserve(&ring, sizeof(*flow), 0) : NULL;

    if (!flow)
        return;
    find_flow(target, flow, 0);
    if (flow->runner == RUNNER_NONE) {
        bpf_ringbuf_discard(flow, BPF_RB_NO_WAKEUP);
        return;
    }
    if (flow->protocol)
        note_protocol(target, flow->protocol);
    else
        flow->protocol = protocol_by_activity(target, flow->running);
    read_request(target, flow->protocol, &flow->request);
    flow->header = header_for(RECORD_FLOW, sizeof(*flow), target->index, tid, time_ns);
    bpf_ringbuf_submit(flow, BPF_RB_NO_WAKEUP);
}

/* With --async, call it just before a record with the current thread's raw stack is sent. */
static __always_inline void send_flow(const struct record_header *header)
{
    if (settings.has_flows)
        send_flow_now(header->tid, header->time_ns);
}
