/* What BPF and the recorder both do with a request in flight. As flow_walk.h, which comes first. */
#pragma once

#include "requests_records.h"

#include <allocbpf/flow_walk.h>

#define CONNECTION_ID_UNITS 13
#define MIXER 0x9e3779b97f4a7c15ULL

/* `context` is the connection's or a stream's. */
FLOW_STEP __u64 request_key_in(const struct flow_target *target, __u64 context, __u32 ordinal)
{
    __u64 id = flow_field(target, context, target->http.connection_id), last_units[2];

    if (!id || !ordinal)
        return KEY_NONE;
    flow_read(target, last_units, sizeof(last_units),
              id + STRING_UNITS + sizeof(__u16) * CONNECTION_ID_UNITS - sizeof(last_units));

    __u64 number = 0;

    /* Kestrel counts its connections, and writes that in base 32. */
    for (unsigned i = 0; i < 8; i++) {
        __u64 unit = (__u16)(last_units[i / 4] >> 16 * (i % 4));

        number = 32 * number + unit - '0' - ('A' - '9' - 1) * (unit >> 6);
    }
    return (2 * (number + target->index * MIXER) + 1) << KEY_CONNECTION_SHIFT | ordinal;
}

/* A client numbers its streams 1, 3, 5 and so on. */
FLOW_STEP __u32 stream_ordinal(__u32 stream)
{
    return stream / 2 + 1;
}

FLOW_STEP __u64 request_key_of(const struct flow_target *target, __u64 protocol)
{
    struct flow_type type = flow_type_of(target, flow_handle_of(target, protocol));
    __u64 context = flow_field(target, protocol, target->http.protocol_connection);

    if (type.kind != FLOW_PROTOCOL)
        return KEY_NONE;
    return request_key_in(target, context,
                          type.other
                              ? stream_ordinal((__u32)flow_field(target, context, type.other))
                              : (__u32)flow_field(target, protocol, type.state));
}

FLOW_STEP bool is_request_root(const struct flow_target *target, __u64 object, __u64 protocol)
{
    struct flow_node node;

    flow_read_node(target, object, &node);
    return node.kind == FLOW_BOX && node.other == protocol && node.state >= STATE_RUNNING;
}

/* 0 between two requests. */
FLOW_STEP __u64 protocol_in_use(const struct flow_target *target, __u64 host_context)
{
    return flow_field(target, flow_field(target, host_context, target->http.host_http_context),
                      target->http.http_context_protocol);
}

/* Puts `new_key` in place of `old_key`, among the places for `key`. Returns that place, or else
 * MAX_IN_FLIGHT. */
FLOW_STEP __u64 in_flight_swap(struct in_flight_table *table, __u64 key, __u64 old_key,
                               __u64 new_key)
{
    for (__u64 i = 0; i < PLACES_FOR_A_KEY; i++) {
        __u64 place = ((key * MIXER >> KEY_CONNECTION_SHIFT) + i) % MAX_IN_FLIGHT;

        if (table->keys[place] == old_key &&
            __sync_val_compare_and_swap(&table->keys[place], old_key, new_key) == old_key)
            return place;
    }
    return MAX_IN_FLIGHT;
}

/* 0 if it is not known. */
FLOW_STEP __u64 next_free_byte(const struct flow_target *target, const struct allocation_path *path,
                               __u64 thread_pointer)
{
    if (!path->module)
        return 0;

    __u64 vector = flow_word_at(target, thread_pointer + THREAD_VECTOR_OFFSET);
    __u64 word = flow_word_at(
        target, flow_word_at(target, vector + THREAD_VECTOR_ENTRY_BYTES * (__u64)path->module) +
                    path->offset);

    return path->is_indirect && word ? flow_word_at(target, word + path->field) : word;
}
