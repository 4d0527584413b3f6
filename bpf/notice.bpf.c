/* Probes that tell of one value, some with a stack: requests for a collection, the heap's size,
 * compilations and throws. */
#include "hold.bpf.h"
#include "stack.bpf.h"
#include "unsent.bpf.h"

#include <linux/bpf_perf_event.h>

#define TYPE_TAG_MASK 7ULL /* a collector's bits in an object's first word */
#define MAX_THROW_BYTES (RING_BYTES / 4 * 3ULL)
#define MAX_THROW_WAIT_NS 100000

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_UNSENT_TYPES);
    __type(key, struct unsent_key);
    __type(value, struct unsent_sum);
} unsent SEC(".maps");

__noinline int send_with_stack(const struct notice_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

/* In a storm of throws, a short wait lets the recorder wake up. If that is not enough the count
 * stays right, and other records keep their room. */
static __always_inline void send_throw(struct notice_record *record)
{
    struct unsent_key key = {record->header.target, PROBE_THROW, record->header.tid};
    bool fits = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < MAX_THROW_BYTES;

    key.type_handle = record->subject = read_word(record->subject) & ~TYPE_TAG_MASK;
    if (fits)
        wait_for_room(record->header.copy_bytes, MAX_THROW_WAIT_NS);
    if (!fits || !send_with_stack(record))
        add_unsent(&unsent, &key, 1, 0);
}

SEC("uprobe")
int on_notice(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_site *site = site_of(cookie);

    if (!site)
        return 0;

    struct notice_record record = {
        .header = header_of(RECORD_NOTICE, sizeof(record), cookie, bpf_ktime_get_ns()),
        .role = site->role,
        .is_beginning = site->role == PROBE_JIT && read_argument(registers, &site->is_beginning),
        .subject = read_argument(registers, &site->subject),
        .pc = REGISTER(registers, REG_PC),
        .sp = REGISTER(registers, REG_SP),
        .bp = REGISTER(registers, REG_FP),
    };

    if (site->role == PROBE_JIT || site->role == PROBE_HEAP_SIZE) {
        send(&record, sizeof(record), 0);
        return 0;
    }
    select_stack(&record.header, record.sp);
    if (site->role != PROBE_THROW)
        send_with_stack(&record);
    else if (record.subject)
        send_throw(&record);
    return 0;
}
