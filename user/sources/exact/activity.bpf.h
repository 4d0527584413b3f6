/* The EventSource activity that the current thread works for, from its ExecutionContext. The
 * thread's own activity id would be simpler, but the runtime leaves that stale. For sleepable
 * programs, at an allocation, where no GC can move anything. */
#pragma once

#include "exact_records.h"
#include "hold.bpf.h"

#include <allocbpf/activity.h>

#define MAX_CONTEXT_WORDS 4096
#define MAX_ACTIVITY_NESTING 100 /* the runtime's own limit */
#define TOLD_CREATORS 16384
#define LOWEST_ADDRESS (1U << 16)
#define ARRAY_LENGTH 8
#define PAIR_BYTES 16 /* of a key and a value */
#define SET_ACTIVITY_ID 2

struct told_key {
    __u64 target, activity;
};

MAP(LRU_HASH, TOLD_CREATORS, struct told_key, __u8) told_creators SEC(".maps");

/* A page that is swapped out must not pass for a thread without an activity. */
static __always_inline __u64 field_of(__u64 object, __u64 offset)
{
    __u64 word = 0;

    if (object >= LOWEST_ADDRESS && !(object >> ADDRESS_BITS) && object % sizeof(word) == 0)
        bpf_copy_from_user(&word, sizeof(word), (const void *)(object + offset));
    return word;
}

static __always_inline __u64 type_of(__u64 object)
{
    return field_of(object, 0) & ~TYPE_TAG_MASK;
}

/* A type begins with the size of an element, in the low half of its flags, and then its own. */
static __always_inline __u64 element_bytes_of(__u64 sizes)
{
    return (__s32)sizes < 0 ? (__u16)sizes : 0;
}

struct value_search {
    __u64 wanted, object; /* a type, and what is searched for a reference to one */
    __u64 found, pairs;   /* the second is an array of keys and values that it has met */
};

static long search_field(__u32 number, void *context)
{
    struct value_search *search = context;
    __u64 value = field_of(search->object, sizeof(value) * (number + 1)), type = type_of(value);

    if (type == search->wanted)
        search->found = value;
    else if (element_bytes_of(field_of(type, 0)) >= PAIR_BYTES)
        search->pairs = value;
    return search->found != 0;
}

static __always_inline void search_fields(struct exact_target *target, struct value_search *search,
                                          __u64 object)
{
    __u64 sizes = field_of(type_of(object), 0), element_bytes = element_bytes_of(sizes);
    __u64 length = element_bytes ? (__u32)field_of(object, ARRAY_LENGTH) : 0;
    __u64 words = ((sizes >> 32) + element_bytes * length) / sizeof(words);

    if (words > MAX_CONTEXT_WORDS)
        target->has_unread_context = true;
    search->object = object;
    if (words > 2 && words <= MAX_CONTEXT_WORDS)
        bpf_loop(words - 2, search_field, search, 0); /* less its header and its type */
}

struct creator_walk {
    __u64 cookie, object, activity;
    __u32 guid, creator;
};

static __always_inline __u64 activity_at(__u64 object, __u32 guid)
{
    return activity_of_guid(field_of(object, guid), field_of(object, guid + sizeof(object)));
}

static long tell_creator(__u32 number UNUSED, void *context)
{
    struct creator_walk *walk = context;
    struct told_key key = {target_of(walk->cookie), walk->activity};
    __u8 nothing = 0;

    walk->object = field_of(walk->object, walk->creator);
    if (!walk->object || bpf_map_lookup_elem(&told_creators, &key))
        return 1;

    struct creator_record record = {
        header_of(RECORD_CREATOR, sizeof(record), walk->cookie, bpf_ktime_get_ns()), walk->activity,
        activity_at(walk->object, walk->guid)};

    send(&record, sizeof(record), 0);
    bpf_map_update_elem(&told_creators, &key, &nothing, BPF_ANY);
    walk->activity = record.creator;
    return 0;
}

/* A small map of AsyncLocal values has them in its own fields, and a larger one in an array. */
static __always_inline __u64 current_event_activity(struct exact_target *target, __u64 cookie)
{
    const struct activity_layout *layout = &target->activities;
    struct value_search search = {layout->type};

    if (!search.wanted)
        return 0;

    __u64 vector = field_of(THREAD_POINTER(bpf_get_current_task_btf()), THREAD_VECTOR_OFFSET);
    __u64 locals = field_of(vector, THREAD_VECTOR_ENTRY_BYTES * (__u64)layout->module);
    __u64 thread = field_of(field_of(field_of(locals, layout->thread), layout->handle), 0);

    search_fields(target, &search, field_of(field_of(thread, layout->context), layout->values));
    if (!search.found)
        search_fields(target, &search, search.pairs);
    if (!search.found)
        return 0;

    __u64 activity = activity_at(search.found, layout->guid);
    struct creator_walk walk = {cookie, search.found, activity, layout->guid, layout->creator};

    bpf_loop(MAX_ACTIVITY_NESTING, tell_creator, &walk, 0);
    return activity;
}

/* At the runtime's function that reads or sets a thread's activity id. */
static __always_inline void hold_for_layout(struct exact_target *target, void *registers)
{
    if ((__u32)REGISTER(registers, ARG(0)) != SET_ACTIVITY_ID ||
        target->activity_handled_ns == ~0ULL)
        return;

    struct first_activity_record record = {header_of(RECORD_FIRST_ACTIVITY, sizeof(record),
                                                     bpf_get_attach_cookie(registers),
                                                     bpf_ktime_get_ns()),
                                           THREAD_POINTER(bpf_get_current_task_btf())};

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        hold_until(&target->activity_handled_ns, record.header.time_ns);
}
