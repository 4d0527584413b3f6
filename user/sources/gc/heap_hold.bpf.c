/* In the middle of a collection, the heap shows what lives and where it goes. The collector waits
 * there for the recorder to look. See docs/internals/lifetimes.md. */
#include "heap_hold_records.h"
#include "hold.bpf.h"

#define MAX_TURNS_OF_SPINS 64

volatile struct heap_hold holds[MAX_TARGETS];

struct wait {
    struct hold hold;
    const volatile struct heap_hold *heap;
    __u64 number;
    bool is_over;
};

static long spin(__u32 index UNUSED, void *context)
{
    struct wait *wait = context;
    __u64 progress_ns = wait->heap->progress_ns;
    __u64 since_ns = progress_ns > wait->hold.start_ns ? progress_ns : wait->hold.start_ns;

    wait->is_over = wait->heap->answered >= wait->number ||
                    !hold_goes_on_since(&wait->hold, since_ns, wait->heap->patience_ns);
    return wait->is_over;
}

/* In a plain loop, the verifier of Linux 6.12 would follow each turn by itself, and give up. */
static long spin_a_turn(__u32 turn UNUSED, void *context)
{
    const struct wait *wait = context;

    bpf_loop(MAX_SPINS, spin, context, 0);
    return wait->is_over;
}

SEC("uprobe.s")
int on_heap(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    volatile struct heap_hold *hold = &holds[target_of(cookie)];
    const struct probe_point *point = point_of(cookie);

    if (!point)
        return 0;

    struct heap_record record = {
        header_of(RECORD_HEAP, sizeof(record), cookie, bpf_ktime_get_ns()),
        .number = hold->asked + 1,
        .has_marked = (__u8)read_argument(registers, &point->is_beginning),
        .subject = read_argument(registers, &point->subject),
    };
    struct wait wait = {.heap = hold, .number = record.number};
    bool is_answering = hold->answered == hold->asked;

    if (!record.has_marked && !hold->wants_moves && is_answering)
        return 0;
    hold->asked = record.number;
    hold->waiting = is_answering ? record.number : 0;
    if (send(&record, sizeof(record), BPF_RB_NO_WAKEUP) && hold_begin(&wait.hold) && is_answering)
        bpf_loop(MAX_TURNS_OF_SPINS, spin_a_turn, &wait, 0);
    hold->waiting = 0;
    return 0;
}
