/* Sampled allocations: the objects that reach a runtime's slow path while a time slot is open,
 * each with its stack, and the allocation buffers that they retire. See docs/sampling.md. */
#include "placed.bpf.h"
#include "stack.bpf.h"
#include "unsent.bpf.h"

#include <linux/bpf_perf_event.h>

#define MAX_BUFFER_BYTES (16U << 10)

struct lane_slot slots[MAX_LANES];
struct bump_history bumps[MAX_TARGETS];

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MAX_LANES);
    __type(key, __u32);
    __type(value, struct lane_cost);
} costs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_UNSENT_TYPES);
    __type(key, struct unsent_key);
    __type(value, struct unsent_sum);
} unsent SEC(".maps");

/* Keeping one small object in N, at N times the weight, costs precision where a full ring would
 * cost accuracy. It also leaves room for large objects and collections. */
static __always_inline __u32 thinning(void)
{
    __u64 eighths = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) / (RING_BYTES / 8);

    if (eighths < 4)
        return 1;
    return eighths == 4 ? 4 : eighths == 5 ? 16 : 64;
}

static __always_inline void sum_unsent(const struct alloc_record *record)
{
    struct unsent_key key = {
        .target = record->header.target,
        .role = record->role,
        .tid = record->header.tid,
        .type_handle = record->type_handle,
    };

    add_unsent(&unsent, &key, (__u64)record->weight * record->thinning, record->size_bytes);
}

/* A global function is verified once, not once for each path that leads to it. */
__noinline int send_alloc(const struct alloc_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

static __always_inline void send_buffer(struct alloc_record *record, const struct probe_site *site)
{
    __u64 next = read_word(record->context + site->buffer_next_offset);
    __u64 start =
        read_word(record->context + site->buffer_start_offset) - site->buffer_start_before;
    __u64 used = next - start;

    if (!next || !used || used > MAX_BUFFER_BYTES)
        return;
    record->header.kind = RECORD_BUFFER;
    record->header.copy_address = start;
    record->header.copy_bytes = used;
    send_alloc(record);
}

static __always_inline void sample(void *registers, const struct probe_site *site, __u64 cookie,
                                   const struct lane_slot *slot, __u64 time_ns)
{
    __u64 size = read_argument(registers, &site->size);
    __u32 one_in = site->role == PROBE_LARGE ? 1 : thinning();

    if (size < site->min_size_bytes || bpf_get_prandom_u32() % one_in)
        return;

    struct alloc_record record = {
        .header = header_of(RECORD_ALLOC, sizeof(record), cookie, time_ns),
        .role = site->role,
        .thinning = one_in,
        .weight = slot->weight,
        .slot = slot->number,
        .hit_ppm = slot->hit_ppm,
        .type_handle = read_argument(registers, &site->type),
        .size_bytes = (size + 7) & ~7ULL,
        .context = read_argument(registers, &site->context),
        .pc = ((__u64 *)registers)[CPU_RIP],
        .sp = ((__u64 *)registers)[CPU_RSP],
        .bp = ((__u64 *)registers)[CPU_RBP],
        .arming = cookie >> COOKIE_ARMING_SHIFT,
    };

    select_stack(&record.header, record.sp);
    if (!send_alloc(&record))
        sum_unsent(&record);
    else if (site->role == PROBE_REFILL)
        send_buffer(&record, site);
}

SEC("uprobe")
int on_alloc(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers), start_ns = bpf_ktime_get_ns();
    const struct probe_site *site = site_of(cookie);
    struct lane_cost *cost;
    __u32 lane;

    if (!site)
        return 0;
    lane = target_of(cookie) * LANES_PER_TARGET;
    lane += site->role == PROBE_LARGE || site->role == PROBE_PLACED_LARGE ? LANE_LARGE : LANE_SMALL;
    cost = bpf_map_lookup_elem(&costs, &lane);
    if (!cost || lane >= MAX_LANES)
        return 0;

    const struct lane_slot *slot = &slots[lane];

    cost->hits++;
    /* The slot may have ended since its object was seen. */
    if (site->role == PROBE_PLACED_SMALL || site->role == PROBE_PLACED_LARGE)
        send_placed(registers, site, cookie, start_ns);
    else if (slot->arming == cookie >> COOKIE_ARMING_SHIFT && start_ns < slot->end_ns)
        sample(registers, site, cookie, slot, start_ns);
    else
        return 0;
    cost->program_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

/* A hardware watchpoint on a thread's pointer into its buffer: see sampling/site_search.h. */
SEC("perf_event")
int on_bump(struct bpf_perf_event_data *event)
{
    __u64 cookie = bpf_get_attach_cookie(event);
    struct bump_history *history = &bumps[target_of(cookie)];
    struct alloc_record record = {
        .header = header_of(RECORD_BUMP, sizeof(record), cookie, bpf_ktime_get_ns()),
        .pc = event->regs.rip,
        .sp = event->regs.rsp,
        .bp = event->regs.rbp,
    };

    record.type_handle = read_word(history->before_last);
    record.size_bytes = history->last - history->before_last;
    *history = (struct bump_history){history->last, read_word(event->addr)};
    select_stack(&record.header, record.sp);
    send_alloc(&record);
    return 1; /* only then does the kernel count the hit, and turn the watchpoint off in time */
}
