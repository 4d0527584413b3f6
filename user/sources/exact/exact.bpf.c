/* Every allocation, from uprobes and, where JIT code allocates by itself, from watchpoints. See
 * docs/internals/exact.md. */
#include "activity.bpf.h"
#include "flow.bpf.h"
#include "lifetime/placed.bpf.h"
#include "marker.bpf.h"
#include "overflow.bpf.h"
#include "stack.bpf.h"
#include "walk.bpf.h"

#include <linux/bpf_perf_event.h>

struct exact_target targets[MAX_TARGETS];

MAP(HASH, MAX_WATCHED_THREADS, __u32, struct watched_thread) watched SEC(".maps");

MAP(LRU_HASH, MAX_BUMP_POINTS, __u64, struct bump_point) bump_points SEC(".maps");

MAP(PERCPU_ARRAY, MAX_TARGETS, __u32, __u64) watchpoint_hits SEC(".maps"), seen_bytes SEC(".maps");

__noinline int send_miss(const struct object_record *object)
{
    if (!object)
        return 0;

    struct miss_record record = {*object};
    struct record_header *header = &record.object.header;

    header->kind = RECORD_MISS;
    header->record_bytes = sizeof(record);
    bpf_probe_read_kernel(record.registers, sizeof(record.registers), user_registers());
    select_stack(header, record.registers[REG_SP]);
    wait_for_room(header->copy_bytes, MAX_WAIT_NS);
    return send_with_copy(&record, sizeof(record), 0);
}

__noinline int send_object(const struct object_record *object)
{
    wait_for_room(sizeof(*object), MAX_WAIT_NS);
    return object && send((void *)object, sizeof(*object), 0);
}

__noinline int sum_overflow(const struct object_record *object)
{
    if (!object || !object->type_handle)
        return 0;

    struct overflow_key key = {object->header.target, PROBE_EXACT, object->header.tid,
                               object->type_handle, object->stack};

    add_overflow(&key, 1, object->size_bytes);
    return 0;
}

static __always_inline bool is_known(const struct object_record *object,
                                     const struct exact_target *target)
{
    /* The cache knows nothing of awaiters. */
    return object->type_handle && object->stack && !target->is_checked && !settings.has_flows;
}

static __always_inline void deliver(struct object_record *object, const struct exact_target *target)
{
    struct task_struct *task = bpf_get_current_task_btf();

    object->own_tid =
        target->is_nested ? tid_at(task, task->thread_pid->level) : object->header.tid;
    send_flow(&object->header);
    if (!(is_known(object, target) ? send_object(object) : send_miss(object)))
        sum_overflow(object);
}

/* For the recorder to hold against the runtime's own count. */
static __always_inline void count_seen(__u64 cookie, __u64 size_bytes)
{
    __u32 index = target_of(cookie);
    __u64 *bytes = bpf_map_lookup_elem(&seen_bytes, &index);
    __u64 *largest = &targets[target_of(cookie)].largest_bytes;

    if (bytes)
        __sync_fetch_and_add(bytes, size_bytes);
    if (size_bytes > *largest)
        *largest = size_bytes;
}

SEC("uprobe.s")
int on_object(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    struct exact_target *target = &targets[target_of(cookie)];
    const struct probe_point *point = point_of(cookie);
    __u64 activity = 0;

    if (!point)
        return 0;
    if (point->role == PROBE_PLACED_EXACT) {
        if (may_be_in_window(target, &activity))
            send_placed(registers, point, cookie, 0);
        return 0;
    }

    __u64 size = read_argument(registers, &point->size);

    if (!makes_object(registers, point) ||
        (point->has_room && size > read_argument(registers, &point->room)))
        return 0;
    size = (size + 7) & ~7ULL;
    count_seen(cookie, size);
    if (!may_be_in_window(target, &activity))
        return 0;
    if (!activity)
        activity = current_event_activity(target, cookie);
    hold_for_room();

    struct object_record object = {
        .header = header_of(RECORD_OBJECT, sizeof(object), cookie, bpf_ktime_get_ns()),
        .type_handle = read_argument(registers, &point->type),
        .size_bytes = size,
        .address = point->has_subject ? read_argument(registers, &point->subject) : 0,
        .activity = activity,
    };

    object.stack = walk_stack(&target->seeds, REGISTER(registers, REG_PC),
                              REGISTER(registers, REG_SP), REGISTER(registers, REG_FP));
    if (!is_known(&object, target))
        fault_in_stack(REGISTER(registers, REG_SP));
    deliver(&object, target);
    return 0;
}

/* A thread's pointer into its buffer has moved. */
SEC("perf_event")
int on_watchpoint(struct bpf_perf_event_data *event)
{
    __u64 cookie = bpf_get_attach_cookie(event), pc = REGISTER(&event->regs, REG_PC);
    __u32 index = target_of(cookie);
    const struct exact_target *target = &targets[target_of(cookie)];
    __u64 *hits = bpf_map_lookup_elem(&watchpoint_hits, &index);

    if (hits)
        ++*hits;
    if (pc >= target->runtime_start && pc < target->runtime_end)
        return 0;

    __u64 key = unwind_key_of_rule(target->seeds.code, pc);
    const struct bump_point *site = bpf_map_lookup_elem(&bump_points, &key);
    struct object_record object = {
        .header = header_of(RECORD_OBJECT, sizeof(object), cookie, bpf_ktime_get_ns()),
        .size_bytes = read_word(event->addr),
    };

    if (site) {
        object.type_handle = read_argument(user_registers(), &site->type);
        object.address = read_argument(user_registers(), &site->object);
        object.size_bytes -= object.address;
    }
    count_seen(cookie, site ? object.size_bytes : MAX_BUMP_BYTES);
    if (!may_be_in_window(target, &object.activity))
        return 0;
    object.stack = walk_stack(&target->seeds, pc, REGISTER(&event->regs, REG_SP),
                              REGISTER(&event->regs, REG_FP));
    deliver(&object, target);
    return 0;
}

static __always_inline bool is_watched(__u32 tid)
{
    const struct watched_thread *thread = bpf_map_lookup_elem(&watched, &tid);

    return thread && thread->is_armed;
}

struct watch_hold {
    struct hold hold;
    __u32 tid;
};

static long is_wait_over(__u32 spin UNUSED, void *context)
{
    const struct watch_hold *wait = context;

    return is_watched(wait->tid) || !hold_goes_on(&wait->hold);
}

/* A new thread has no buffer, so it comes by here before JIT code can allocate for it. */
SEC("uprobe.s")
int on_refill(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);

    if (!point)
        return 0;

    struct thread_record record = {
        header_of(RECORD_THREAD, sizeof(record), cookie, bpf_ktime_get_ns()),
        read_argument(registers, &point->context),
    };
    struct watched_thread asked = {record.context};
    const struct watched_thread *thread = bpf_map_lookup_elem(&watched, &record.header.tid);
    bool is_new = !thread || thread->context != record.context;
    struct watch_hold wait = {.tid = record.header.tid};

    hold_for_room(); /* a watchpoint's own program cannot wait for long */
    if (is_new && !bpf_map_update_elem(&watched, &record.header.tid, &asked, BPF_ANY) &&
        send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP) && hold_begin(&wait.hold))
        bpf_loop(MAX_SPINS, is_wait_over, &wait, 0);
    if (!is_watched(wait.tid))
        targets[target_of(cookie)].has_unwatched_thread = true;
    return 0;
}

/* The library that has just been loaded may be the marker's, which must be armed before it runs. */
SEC("uprobe.s")
int on_loader(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    struct record_header record =
        header_of(RECORD_LOADER, sizeof(record), cookie, bpf_ktime_get_ns());
    struct exact_target *target = &targets[target_of(cookie)];
    bool is_held = false;

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        is_held = hold_until(&target->loader_handled_ns, record.time_ns);
    if (!is_held)
        target->loader_missed_ns = record.time_ns;
    return 0;
}

SEC("uprobe.s")
int on_activity_id(struct pt_regs *registers)
{
    hold_for_layout(&targets[target_of(bpf_get_attach_cookie(registers))], registers);
    return 0;
}

/* The recorder runs this, to learn when it has seen all that is in the ring now. */
SEC("syscall")
int send_sync(const __u32 *target)
{
    struct record_header record =
        header_for(RECORD_SYNC, sizeof(record), *target, 0, bpf_ktime_get_ns());

    bpf_ringbuf_output(&ring, &record, sizeof(record), 0);
    return 0;
}
