/* Every allocation, from uprobes and, where JIT code allocates by itself, from watchpoints. See
 * docs/exact.md. */
#include "marker.bpf.h"
#include "placed.bpf.h"
#include "stack.bpf.h"
#include "unsent.bpf.h"
#include "walk.bpf.h"

#include <linux/bpf_perf_event.h>

#define MAX_WATCHPOINT_WAIT_NS (1000ULL * 1000) /* its program runs with interrupts off */

struct exact_target targets[MAX_TARGETS];

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_UNSENT_TYPES);
    __type(key, struct unsent_key);
    __type(value, struct unsent_sum);
} unsent SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WATCHED_THREADS);
    __type(key, __u32);
    __type(value, struct watched_thread);
} watched SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_BUMP_SITES);
    __type(key, __u64);
    __type(value, struct bump_site);
} bump_sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, __u64);
} watchpoint_hits SEC(".maps");

static __always_inline void *user_registers(void)
{
    return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

__noinline int send_miss(const struct object_record *object, __u64 max_wait_ns)
{
    if (!object)
        return 0;

    struct miss_record record = {*object};
    struct record_header *header = &record.object.header;

    header->kind = RECORD_MISS;
    header->record_bytes = sizeof(record);
    bpf_probe_read_kernel(record.registers, sizeof(record.registers), user_registers());
    select_stack(header, record.registers[CPU_RSP]);
    wait_for_room(header->copy_bytes, max_wait_ns);
    return send_with_copy(&record, sizeof(record), 0);
}

__noinline int send_object(const struct object_record *object, __u64 max_wait_ns)
{
    wait_for_room(sizeof(*object), max_wait_ns);
    return object && send((void *)object, sizeof(*object), 0);
}

__noinline int sum_unsent(const struct object_record *object)
{
    if (!object || !object->type_handle)
        return 0;

    struct unsent_key key = {object->header.target, PROBE_EXACT, object->header.tid,
                             object->type_handle, object->stack};

    add_unsent(&unsent, &key, 1, object->size_bytes);
    return 0;
}

static __always_inline void deliver(struct object_record *object, const struct exact_target *target,
                                    __u64 max_wait_ns)
{
    bool is_known = object->type_handle && object->stack && !target->is_checked;
    struct task_struct *task = bpf_get_current_task_btf();

    object->own_tid =
        target->is_nested ? tid_at(task, task->thread_pid->level) : object->header.tid;
    if (!(is_known ? send_object(object, max_wait_ns) : send_miss(object, max_wait_ns)))
        sum_unsent(object);
}

SEC("uprobe")
int on_object(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct exact_target *target = &targets[target_of(cookie)];
    const struct probe_site *site = site_of(cookie);

    if (!site || (target->is_marked && !is_in_window()))
        return 0;
    if (site->role == PROBE_PLACED_EXACT) {
        send_placed(registers, site, cookie, 0);
        return 0;
    }

    __u64 size = read_argument(registers, &site->size);

    if (site->has_room && size > read_argument(registers, &site->room))
        return 0;

    struct object_record object = {
        .header = header_of(RECORD_OBJECT, sizeof(object), cookie, bpf_ktime_get_ns()),
        .type_handle = read_argument(registers, &site->type),
        .size_bytes = (size + 7) & ~7ULL,
        .address = site->has_subject ? read_argument(registers, &site->subject) : 0,
    };

    object.stack = walk_stack(&target->seeds, registers->rip, registers->rsp, registers->rbp);
    deliver(&object, target, MAX_HOLD_NS);
    return 0;
}

/* A thread's pointer into its buffer has moved. */
SEC("perf_event")
int on_watchpoint(struct bpf_perf_event_data *event)
{
    __u64 cookie = bpf_get_attach_cookie(event), pc = event->regs.rip;
    __u32 index = target_of(cookie);
    const struct exact_target *target = &targets[target_of(cookie)];
    __u64 *hits = bpf_map_lookup_elem(&watchpoint_hits, &index);

    if (hits)
        ++*hits;
    if ((pc >= target->runtime_start && pc < target->runtime_end) ||
        (target->is_marked && !is_in_window()))
        return 0;

    __u64 key = lesson_key_of_rule(target->seeds.code, pc);
    const struct bump_site *site = bpf_map_lookup_elem(&bump_sites, &key);
    struct object_record object = {
        .header = header_of(RECORD_OBJECT, sizeof(object), cookie, bpf_ktime_get_ns()),
        .size_bytes = read_word(event->addr),
    };

    if (site) {
        object.type_handle = read_argument(user_registers(), &site->type);
        object.address = read_argument(user_registers(), &site->object);
        object.size_bytes -= object.address;
    }
    object.stack = walk_stack(&target->seeds, pc, event->regs.rsp, event->regs.rbp);
    deliver(&object, target, MAX_WATCHPOINT_WAIT_NS);
    return 0;
}

static __always_inline bool is_watched(const struct thread_record *record)
{
    const struct watched_thread *thread = bpf_map_lookup_elem(&watched, &record->header.tid);

    return thread && thread->is_armed;
}

static long is_wait_over(__u32 spin, void *context)
{
    const struct thread_record *record = context;

    (void)spin;
    give_way();
    return is_watched(record) || bpf_ktime_get_ns() - record->header.time_ns > MAX_HOLD_NS;
}

/* A new thread has no buffer, so it comes by here before JIT code can allocate for it. */
SEC("uprobe.s")
int on_refill(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_site *site = site_of(cookie);

    if (!site)
        return 0;

    struct thread_record record = {
        header_of(RECORD_THREAD, sizeof(record), cookie, bpf_ktime_get_ns()),
        read_argument(registers, &site->context),
    };
    struct watched_thread asked = {record.context};
    const struct watched_thread *thread = bpf_map_lookup_elem(&watched, &record.header.tid);

    if ((!thread || thread->context != record.context) &&
        !bpf_map_update_elem(&watched, &record.header.tid, &asked, BPF_ANY) &&
        send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        bpf_loop(MAX_SPINS, is_wait_over, &record, 0);
    if (!is_watched(&record))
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

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        hold_until(&targets[target_of(cookie)].loader_handled_ns, record.time_ns,
                   record.time_ns + MAX_HOLD_NS);
    return 0;
}

/* The recorder runs this, to learn when it has seen all that is in the ring now. */
SEC("syscall")
int send_sync(const __u32 *target)
{
    struct record_header record = {RECORD_SYNC, *target, .time_ns = bpf_ktime_get_ns(),
                                   .record_bytes = sizeof(record)};

    bpf_ringbuf_output(&ring, &record, sizeof(record), 0);
    return 0;
}
