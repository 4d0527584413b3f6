/* Sampled allocations: the objects that reach a runtime's slow path while an interval is open,
 * each with its stack, and the buffers that they retire. See docs/internals/sampling.md. */
#include "alloc_records.h"
#include "hold.bpf.h"
#include "lifetime/placed.bpf.h"
#include "overflow.bpf.h"
#include "stack.bpf.h"

#include <linux/bpf_perf_event.h>

#define MAX_BUFFER_BYTES (16U << 10)

struct group_interval intervals[MAX_GROUPS];
struct search_state searches[MAX_TARGETS];
__u64 uncounted_bytes[MAX_TARGETS]; /* in the last buffers of threads, where a runtime omits them */

MAP(PERCPU_ARRAY, MAX_GROUPS, __u32, struct group_cost) costs SEC(".maps");

/* Keeping one small object in N, at N times the weight, costs precision where a full ring would
 * cost accuracy. It also leaves room for large objects and collections. */
static __always_inline __u32 thinning(void)
{
    __u64 eighths = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) / (RING_BYTES / 8);

    return eighths < 4 ? 1 : 4U << 2 * (eighths - 4);
}

static __always_inline void sum_overflow(const struct alloc_record *record)
{
    struct overflow_key key = {
        .target = record->header.target,
        .role = record->role,
        .tid = record->header.tid,
        .type_handle = record->type_handle,
    };

    add_overflow(&key, (__u64)record->weight * record->thinning, record->size_bytes);
}

/* A global function is verified once, not once for each path that leads to it. */
__noinline int send_alloc(const struct alloc_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

struct buffer {
    __u64 start, used_bytes;
};

static __always_inline struct buffer buffer_of(__u64 context, const struct probe_point *point)
{
    __u64 next = read_word(context + point->buffer_next_offset);
    __u64 start = read_word(context + point->buffer_start_offset) - point->buffer_start_before;

    return (struct buffer){start, next && next - start <= MAX_BUFFER_BYTES ? next - start : 0};
}

static __always_inline void send_buffer(struct alloc_record *record, struct buffer buffer)
{
    record->header.kind = RECORD_BUFFER;
    record->header.copy_address = buffer.start;
    record->header.copy_bytes = buffer.used_bytes;
    if (buffer.used_bytes)
        send_alloc(record);
}

static __always_inline void describe(struct alloc_record *record, void *registers,
                                     const struct probe_point *point,
                                     const struct group_interval *interval)
{
    record->role = point->role;
    record->thinning = point->role == PROBE_LARGE ? 1 : thinning();
    record->weight = interval->weight;
    record->interval = interval->number;
    record->hit_ppm = interval->hit_ppm;
    record->context = read_argument(registers, &point->context);
    record->registers = stack_registers_of(registers);
}

static __always_inline bool is_kept(const struct alloc_record *record)
{
    return bpf_get_prandom_u32() % record->thinning == 0;
}

static __always_inline void sample(void *registers, const struct probe_point *point, __u64 cookie,
                                   const struct group_interval *interval, __u64 time_ns)
{
    struct alloc_record record = {
        .header = header_of(RECORD_ALLOC, sizeof(record), cookie, time_ns),
        .type_handle = read_argument(registers, &point->type),
        .size_bytes = (read_argument(registers, &point->size) + 7) & ~7ULL,
        .arming = cookie >> COOKIE_ARMING_SHIFT,
    };

    describe(&record, registers, point, interval);
    if (!is_kept(&record) || !makes_object(registers, point))
        return;
    select_stack(&record.header, record.registers.sp);
    if (!send_alloc(&record))
        sum_overflow(&record);
    else if (point->role == PROBE_REFILL)
        send_buffer(&record, buffer_of(record.context, point));
}

/* A brief thread would be gone before a search could begin. So one that takes its first buffer
 * waits for the watchpoint. */
static __always_inline void offer_thread(void *registers, const struct probe_point *point,
                                         __u64 cookie)
{
    volatile __u64 *after_ns = &searches[target_of(cookie)].wanted_after_ns;

    if (!*after_ns || bpf_get_current_task_btf()->start_time < *after_ns)
        return;
    *after_ns = 0;

    struct thread_record record = {
        header_of(RECORD_FIRST_BUFFER, sizeof(record), cookie, bpf_ktime_get_ns()),
        read_argument(registers, &point->context),
    };

    if (send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        hold_until(&searches[target_of(cookie)].handled_ns, record.header.time_ns);
}

SEC("uprobe.s")
int on_alloc(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers), start_ns = bpf_ktime_get_ns();
    const struct probe_point *point = point_of(cookie);
    struct group_cost *cost;
    __u32 group;

    if (!point)
        return 0;
    group = target_of(cookie) * GROUPS_PER_TARGET;
    group +=
        point->role == PROBE_LARGE || point->role == PROBE_PLACED_LARGE ? GROUP_LARGE : GROUP_SMALL;
    cost = bpf_map_lookup_elem(&costs, &group);
    if (!cost || group >= MAX_GROUPS)
        return 0;

    const struct group_interval *interval = &intervals[group];

    cost->hits++;
    /* The interval may have ended since its object was seen. */
    if (point->role == PROBE_PLACED_SMALL || point->role == PROBE_PLACED_LARGE)
        send_placed(registers, point, cookie, start_ns);
    else if (interval->arming == cookie >> COOKIE_ARMING_SHIFT && start_ns < interval->end_ns)
        sample(registers, point, cookie, interval, start_ns);
    else
        return 0;
    cost->program_ns += bpf_ktime_get_ns() - start_ns;
    if (point->role == PROBE_REFILL)
        offer_thread(registers, point, cookie);
    return 0;
}

/* The pointer of a watched thread has moved to `next`. */
static __always_inline void send_bump(struct alloc_record *record, struct bump_history *history,
                                      __u64 next)
{
    record->header.kind = RECORD_BUMP;
    record->type_handle = read_word(history->before_last);
    record->size_bytes = history->last - history->before_last;
    *history = (struct bump_history){history->last, next};
    select_stack(&record->header, record->registers.sp);
    send_alloc(record);
}

/* It stays armed, since the total may depend on it, and a trap costs little beside a thread. */
SEC("uprobe")
int on_thread_end(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers), target = target_of(cookie);
    const struct probe_point *point = point_of(cookie);
    const struct group_interval *interval = &intervals[target * GROUPS_PER_TARGET + GROUP_SMALL];
    struct alloc_record record = {
        header_of(RECORD_BUFFER, sizeof(record), cookie, bpf_ktime_get_ns())};

    if (!point)
        return 0;
    describe(&record, registers, point, interval);

    struct buffer buffer = buffer_of(record.context, point);

    if (point->is_buffer_uncounted)
        __sync_fetch_and_add(&uncounted_bytes[target], buffer.used_bytes);
    if (record.header.time_ns < interval->end_ns && is_kept(&record))
        send_buffer(&record, buffer);
    /* No later object will show the type of its last. */
    if (buffer.used_bytes && searches[target].history.last == buffer.start + buffer.used_bytes)
        send_bump(&record, &searches[target].history, 0);
    return 0;
}

/* A hardware watchpoint on a thread's pointer into its buffer: see site_search.h. */
SEC("perf_event")
int on_bump(struct bpf_perf_event_data *event)
{
    __u64 cookie = bpf_get_attach_cookie(event);
    struct alloc_record record = {
        .header = header_of(RECORD_BUMP, sizeof(record), cookie, bpf_ktime_get_ns()),
        .registers = stack_registers_of(&event->regs),
    };

    send_bump(&record, &searches[target_of(cookie)].history, read_word(event->addr));
    return 1; /* only then does the kernel count the hit, and turn the watchpoint off in time */
}
