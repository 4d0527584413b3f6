/* Sampled allocations: the objects that reach a runtime's slow path while an interval is open,
 * each with its stack, and the buffers that they retire. See docs/internals/sampling.md. */
#include "alloc_records.h"
#include "flow.bpf.h"
#include "hold.bpf.h"
#include "lifetime/placed.bpf.h"
#include "overflow.bpf.h"
#include "stack.bpf.h"

#include <linux/bpf_perf_event.h>

#define MAX_BUFFER_BYTES (16U << 10)
#define USUAL_BUFFER_BYTES (8U << 10)
#define USUAL_LARGE_BYTES (128U << 10)
#define DRAW (1U << 24)
#define TYPE_SLOTS 4096
#define CONTEXT_SLOTS 256
#define TURN_SHIFT 32 /* about four seconds */

struct group_interval intervals[MAX_GROUPS];
struct burst_state bursts[MAX_TARGETS];
__u64 uncounted_bytes[MAX_TARGETS]; /* in the last buffers of threads, where a runtime omits them */

__u32 sampled_in[TYPE_SLOTS];              /* by the hash of a type: the turn of its last sample */
struct refill last_refills[CONTEXT_SLOTS]; /* by the hash of a context */

MAP(PERCPU_ARRAY, MAX_GROUPS, __u32, struct group_cost) costs SEC(".maps");

/* Keeping one small object in N, at N times the weight, costs precision where a full ring would
 * cost accuracy. It also leaves room for large objects and collections. */
static __always_inline __u32 thinning_for_ring(void)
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
__noinline int send_alloc(const struct alloc_record *record, __u32 is_prompt)
{
    bool can_wait = !is_prompt && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < RING_BYTES / 4;

    return record && send_with_copy(record, sizeof(*record), can_wait ? BPF_RB_NO_WAKEUP : 0);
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

static __always_inline __u32 hash_of(__u64 word)
{
    return word * 0x9e3779b97f4a7c15ULL >> 32;
}

/* For a runtime that does not keep a buffer's start: whether the object that set off the last
 * refill may reach into the copy from before it. See buffer_walk.h. */
static __always_inline bool carries_on(void *registers, const struct probe_point *point,
                                       __u64 size_bytes)
{
    if (point->role != PROBE_REFILL || !point->buffer_start_before)
        return false;

    __u64 context = read_argument(registers, &point->context);
    struct refill *slot = &last_refills[hash_of(context) % CONTEXT_SLOTS], last = *slot;

    *slot = (struct refill){read_word(context + point->buffer_start_offset), size_bytes};
    return last.size_bytes >= USUAL_BUFFER_BYTES ||
           (slot->limit - last.limit >= USUAL_BUFFER_BYTES &&
            slot->limit - last.limit < point->buffer_start_before);
}

static __always_inline void send_buffer(struct alloc_record *record, struct buffer buffer,
                                        bool is_prompt)
{
    record->header.kind = RECORD_BUFFER;
    record->header.copy_address = buffer.start;
    record->header.copy_bytes = buffer.used_bytes;
    if (buffer.used_bytes)
        send_alloc(record, is_prompt);
}

static __always_inline void describe(struct alloc_record *record, void *registers,
                                     const struct probe_point *point,
                                     const struct group_interval *interval)
{
    record->role = point->role;
    record->weight = interval->weight;
    record->interval = interval->number;
    record->length_ns = interval->length_ns;
    record->hit_ns = interval->hit_ns;
    record->arming = interval->arming;
    record->context = read_argument(registers, &point->context);
    record->registers = stack_registers_of(registers);
}

/* The distances vary, but less than a draw for each hit would have them. */
static __always_inline bool is_drawn(__s64 *countdown, __u32 one_in)
{
    if (one_in <= 1)
        return true;
    *countdown -= DRAW / one_in;
    if (*countdown > 0)
        return false;
    *countdown += DRAW / 2 + bpf_get_prandom_u32() % DRAW;
    return true;
}

/* An object that is larger than is usual for its group is kept the more often. */
static __always_inline __u32 thinning_of(const struct probe_point *point,
                                         const struct group_interval *interval, __u64 size_bytes)
{
    bool is_large = point->role == PROBE_LARGE;
    __u32 thinning =
        interval->thinning / (size_bytes / (is_large ? USUAL_LARGE_BYTES : USUAL_BUFFER_BYTES) + 1);

    return (thinning ? thinning : 1) * (is_large ? 1 : thinning_for_ring());
}

/* A rare type would seldom get a stack, so the first of each type in a turn is always kept. */
static __always_inline bool is_first_of_type(__u64 type_handle, __u64 time_ns)
{
    __u32 *turn = &sampled_in[hash_of(type_handle) % TYPE_SLOTS];
    bool is_first = *turn != (__u32)(time_ns >> TURN_SHIFT) + 1;

    if (is_first)
        *turn = (time_ns >> TURN_SHIFT) + 1;
    return is_first;
}

/* Returns whether the hit was kept. */
static __always_inline bool sample(void *registers, const struct probe_point *point, __u64 cookie,
                                   const struct group_interval *interval, struct group_cost *cost,
                                   __u64 time_ns, __u64 type_handle)
{
    __u64 size_bytes = (read_argument(registers, &point->size) + 7) & ~7ULL;
    bool is_carried_on = carries_on(registers, point, size_bytes);
    __u32 thinning = thinning_of(point, interval, size_bytes);
    bool is_kept =
        is_drawn(point->role == PROBE_REFILL ? cost->countdowns : cost->countdowns + 1, thinning);
    bool is_first = is_first_of_type(type_handle, time_ns) && thinning_for_ring() == 1;

    if (!(is_kept || is_first) || !makes_object(registers, point))
        return false;

    struct alloc_record record = {
        .header = header_of(RECORD_ALLOC, sizeof(record), cookie, time_ns),
        .thinning = is_first ? 1 : thinning,
        .type_handle = type_handle,
        .size_bytes = size_bytes,
    };

    describe(&record, registers, point, interval);
    select_stack(&record.header, record.registers.sp);
    send_flow(&record.header);
    if (!send_alloc(&record, interval->is_prompt)) {
        sum_overflow(&record);
    } else if (point->role == PROBE_REFILL && is_kept) {
        record.thinning = thinning;
        record.size_bytes = is_carried_on;
        send_buffer(&record, buffer_of(record.context, point), interval->is_prompt);
    }
    return true;
}

/* Otherwise a short loop, or a brief thread, would be over before the watchpoint is set. */
static __always_inline void offer_burst(void *registers, const struct probe_point *point,
                                        __u64 cookie, __u64 type_handle)
{
    struct burst_state *burst = &bursts[target_of(cookie)];
    __u64 after_ns = burst->wanted_after_ns;

    if (burst->wanted_site != burst_site_of(type_handle, REGISTER(registers, REG_SP)) &&
        (!after_ns || bpf_get_current_task_btf()->start_time < after_ns))
        return;
    burst->wanted_site = burst->wanted_after_ns = 0;

    struct thread_record record = {
        header_of(RECORD_BURST_START, sizeof(record), cookie, bpf_ktime_get_ns()),
        read_argument(registers, &point->context),
    };

    if (send(&record, sizeof(record), BPF_RB_NO_WAKEUP))
        hold_at_most(&burst->handled_ns, record.header.time_ns,
                     after_ns ? MAX_THREAD_WAIT_NS : MAX_SITE_WAIT_NS);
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
    if (point->role == PROBE_PLACED_SMALL || point->role == PROBE_PLACED_LARGE) {
        send_placed(registers, point, cookie, start_ns);
        cost->program_ns += bpf_ktime_get_ns() - start_ns;
        return 0;
    }
    if (interval->arming != cookie >> COOKIE_ARMING_SHIFT || start_ns >= interval->end_ns)
        return 0;

    __u64 type_handle = read_argument(registers, &point->type);

    if (sample(registers, point, cookie, interval, cost, start_ns, type_handle)) {
        cost->samples++;
        cost->program_ns += bpf_ktime_get_ns() - start_ns;
    }
    if (point->role == PROBE_REFILL && type_handle)
        offer_burst(registers, point, cookie, type_handle);
    return 0;
}

/* The pointer of a watched thread has moved to `next`. */
static __always_inline void send_bump(struct alloc_record *record, struct bump_history *history,
                                      __u64 next)
{
    record->header.kind = RECORD_BUMP;
    record->type_handle = read_word(history->before_last);
    record->size_bytes = history->last - history->before_last;
    record->context = history->before_last;
    *history = (struct bump_history){history->last, next};
    select_stack(&record->header, record->registers.sp);
    send_flow(&record->header);
    send_alloc(record, false);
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
    record.thinning = thinning_for_ring();
    if (record.header.time_ns < interval->end_ns && bpf_get_prandom_u32() % record.thinning == 0)
        send_buffer(&record, buffer, interval->is_prompt);
    /* No later object will show the type of its last. */
    if (buffer.used_bytes && bursts[target].history.last == buffer.start + buffer.used_bytes)
        send_bump(&record, &bursts[target].history, 0);
    return 0;
}

/* A hardware watchpoint on a thread's pointer into its buffer: see bursts.h. */
SEC("perf_event")
int on_bump(struct bpf_perf_event_data *event)
{
    __u64 cookie = bpf_get_attach_cookie(event);
    struct alloc_record record = {
        .header = header_of(RECORD_BUMP, sizeof(record), cookie, bpf_ktime_get_ns()),
        .registers = stack_registers_of(&event->regs),
    };

    send_bump(&record, &bursts[target_of(cookie)].history, read_word(event->addr));
    return 1; /* only then does the kernel count the hit, and turn the watchpoint off in time */
}
