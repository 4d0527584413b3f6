/* Finds the current thread's flow, at the moment of a sample: a little later it has moved on. */
#pragma once

#include "collector.bpf.h"
#include "stack.bpf.h"

#include <allocbpf/flow_walk.h>

#define LOWEST_TYPE (1U << 16)
#define ADDRESS_BITS 47
#define CANONICAL_MARKS 3ULL /* on a link to another type, in place of one to a class */

/* The recorder puts its own in place of these two. */
MAP(HASH, MAX_TARGETS, __u32, struct flow_target) flow_targets SEC(".maps");
MAP(LRU_HASH, 1, __u64, struct flow_type) flow_types SEC(".maps");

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

    __u64 key = flow_type_key(target, handle), other = 0;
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
    return target && flow ? flow_consider(target, flow, word, slot) : FLOW_NOT_IT;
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
    if (flow->next)
        bpf_loop(MAX_FLOW_HOPS, hop, &search, 0);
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
