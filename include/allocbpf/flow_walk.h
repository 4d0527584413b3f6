/* The steps of a walk along a flow, for BPF and the recorder alike. Each has its own loops, and
 * defines the two functions below. */
#pragma once

#include <allocbpf/flow.h>
#include <stdbool.h>

#define FLOW_STEP static inline __attribute__((always_inline))

#define STRING_LENGTH 8
#define STRING_UNITS 12
#define TASK_STARTED 0x20000
#define TASK_ENDED 0x1600000 /* by any of its three ways */

/* What cannot be read is zeros. */
FLOW_STEP void flow_read(const struct flow_target *target, void *bytes, __u32 size, __u64 address);
FLOW_STEP struct flow_type flow_type_of(const struct flow_target *target, __u64 type_handle);

FLOW_STEP __u64 flow_word_at(const struct flow_target *target, __u64 address)
{
    __u64 word = 0;

    flow_read(target, &word, sizeof(word), address);
    return word;
}

/* Of a null object, or at an offset that is not known, it is 0. */
FLOW_STEP __u64 flow_field(const struct flow_target *target, __u64 object, __u16 offset)
{
    return object && offset ? flow_word_at(target, object + offset) : 0;
}

FLOW_STEP bool flow_is_in_heap(const struct flow_target *target, __u64 word)
{
    return word - target->heap_start < target->heap_bytes && word % sizeof(word) == 0;
}

FLOW_STEP __u64 flow_handle_of(const struct flow_target *target, __u64 object)
{
    return object ? flow_word_at(target, object) & ~TYPE_TAG_MASK : 0;
}

/* An object as it is now. A box is a FLOW_BOX, wherever its state machine is. */
struct flow_node {
    __u64 type_handle, next;
    __u64 other; /* a task's delegate, or a root's HttpProtocol */
    __s32 state;
    __u16 kind, is_iterator;
};

FLOW_STEP void flow_read_node(const struct flow_target *target, __u64 object,
                              struct flow_node *node)
{
    __u64 handle = flow_handle_of(target, object);
    struct flow_type type = flow_type_of(target, handle);

    *node = (struct flow_node){handle, .kind = type.kind};
    if (type.kind == FLOW_OTHER || type.kind == FLOW_PROTOCOL)
        return;
    node->next = flow_field(target, object, type.next);
    if (type.kind == FLOW_BOX_OF_CLASS) {
        object = flow_field(target, object, type.other);
        node->type_handle = flow_handle_of(target, object);
        type = flow_type_of(target, node->type_handle);
        node->kind = type.kind == FLOW_MACHINE ? FLOW_BOX : FLOW_OTHER;
        node->is_iterator = type.next != 0;
        node->next = type.next ? flow_field(target, object, type.next) : node->next;
    }
    node->state = (__s32)flow_field(target, object, type.state);
    node->other = flow_field(target, object, type.other);
}

/* A state machine that has left a stack has another state in its copy there. */
FLOW_STEP bool flow_is_root_on_stack(const struct flow_target *target, __u64 slot)
{
    const struct http_layout *http = &target->http;

    return slot && http->machine_state && http->application_type &&
           (__s32)flow_word_at(target, slot + http->machine_state) == STATE_RUNNING &&
           flow_handle_of(target, flow_word_at(target, slot + http->machine_application)) ==
               http->application_type;
}

enum flow_finding {
    FLOW_NOT_IT,
    FLOW_NOT_HERE, /* though the same word may be it in another slot */
    FLOW_FOUND,
};

/* Whether the word in a slot of the stack leads to something that is running, though maybe on
 * another thread. An iterator or a task that nobody awaits may be run by its caller, and so is
 * passed. */
FLOW_STEP enum flow_finding flow_consider(const struct flow_target *target,
                                          struct flow_record *flow, __u64 word, __u64 slot)
{
    struct flow_node node;

    flow_read_node(target, word, &node);
    if (node.kind == FLOW_PROTOCOL && flow_is_root_on_stack(target, slot)) {
        flow->runner = RUNNER_ROOT;
        flow->running = slot;
        flow->protocol = word;
        flow->next = 0;
    } else if (node.kind == FLOW_BOX && node.state == STATE_RUNNING &&
               (node.next || !node.is_iterator)) {
        flow->runner = RUNNER_BOX;
        flow->running = flow->next = word;
    } else if (node.kind == FLOW_TASK && node.other &&
               (node.state & (TASK_STARTED | TASK_ENDED)) == TASK_STARTED) {
        flow->runner = node.next ? RUNNER_TASK : RUNNER_NONE;
        flow->running = flow->next = word;
    }
    return flow->runner != RUNNER_NONE  ? FLOW_FOUND
           : node.kind == FLOW_PROTOCOL ? FLOW_NOT_HERE
                                        : FLOW_NOT_IT;
}

/* After a search that has found nothing else, that task is the runner after all. */
FLOW_STEP void flow_end_search(struct flow_record *flow)
{
    if (flow->runner == RUNNER_NONE && flow->running)
        flow->runner = RUNNER_TASK;
}

/* One hop towards the root. Of a very long chain, the middle is left out. */
FLOW_STEP void flow_follow(const struct flow_target *target, struct flow_record *flow)
{
    struct flow_node node;
    __u64 object = flow->next, index = flow->count;

    flow_read_node(target, object, &node);
    flow->next = node.kind == FLOW_OTHER ? 0 : node.next;
    if (node.kind != FLOW_BOX)
        return;
    index = index < MAX_AWAITERS ? index : MAX_AWAITERS - 1;
    flow->awaiters[index] = (struct awaiter){node.type_handle, node.state};
    flow->count++;
    if (node.other) {
        flow->root = object;
        flow->protocol = node.other;
        flow->next = 0;
    }
}

/* Returns its length. */
FLOW_STEP __u32 flow_copy_string(const struct flow_target *target, __u16 *units, const __u32 room,
                                 __u64 string)
{
    __u32 length = (__u32)flow_field(target, string, STRING_LENGTH);
    __u64 bytes = sizeof(*units) * (__u64)length;

    __asm__ volatile("" : "+r"(bytes)); /* so that the verifier sees the bound on what is passed */
    if (bytes > sizeof(*units) * room)
        bytes = sizeof(*units) * room;
    if (bytes)
        flow_read(target, units, bytes, string + STRING_UNITS);
    return length;
}

FLOW_STEP __u64 flow_host_context(const struct flow_target *target, __u64 protocol)
{
    return flow_field(target, protocol,
                      flow_type_of(target, flow_handle_of(target, protocol)).next);
}

FLOW_STEP __u64 flow_activity_of(const struct flow_target *target, __u64 host_context)
{
    __u64 activity = flow_field(target, host_context, target->http.host_activity);

    return target->http.feature_activity
               ? flow_field(target, activity, target->http.feature_activity)
               : activity;
}

FLOW_STEP void flow_read_request(const struct flow_target *target, __u64 protocol,
                                 struct request_text *text)
{
    const struct http_layout *http = &target->http;
    __u64 endpoint = flow_field(target, protocol, http->protocol_endpoint);
    __u64 activity = flow_activity_of(target, flow_host_context(target, protocol));

    text->method = (__u8)flow_field(target, protocol, http->protocol_method);
    if (flow_handle_of(target, endpoint) != http->route_endpoint_type)
        endpoint = 0;

    __u64 pattern = flow_field(target, endpoint, http->endpoint_pattern);

    text->is_routed = pattern != 0;
    text->route_length = flow_copy_string(target, text->route, ROUTE_UNITS,
                                          flow_field(target, pattern, http->pattern_text));
    text->name_length = flow_copy_string(target, text->name, ROUTE_UNITS,
                                         flow_field(target, endpoint, http->endpoint_name));
    text->trace_length = flow_copy_string(target, text->trace, TRACE_UNITS,
                                          flow_field(target, activity, http->activity_trace));
}
