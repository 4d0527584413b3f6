/* Each throw, with its stack. The subject that is sent is the exception's type.
 * An overflow total's role is 1 for rethrows, which are otherwise told by their stacks. */
#include "flow.bpf.h"
#include "hold.bpf.h"
#include "overflow.bpf.h"
#include "runtime_event.bpf.h"
#include "stack.bpf.h"

#define MAX_THROW_BYTES (RING_BYTES / 4 * 3ULL)
#define MAX_THROW_WAIT_NS 100000

__noinline int send_throw(const struct runtime_event_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

static __always_inline bool was_thrown_before(void *registers, __u64 exception)
{
    const struct probe_point *point = point_of(bpf_get_attach_cookie(registers));

    return point && (read_word(exception + point->trace_offsets[0]) ||
                     read_word(exception + point->trace_offsets[1]));
}

/* In a storm of throws, a short wait lets the recorder wake up. If that is not enough the counts
 * stay right, and other records keep their room. */
SEC("uprobe")
int on_throw(void *registers)
{
    bool fits = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < MAX_THROW_BYTES;
    struct runtime_event_record record;

    if (!read_runtime_event(&record, registers) || !record.subject)
        return 0;

    __u64 exception = record.subject;

    record.subject = read_word(exception) & ~TYPE_TAG_MASK;
    select_stack(&record.header, record.registers.sp);
    if (fits) {
        wait_for_room(record.header.copy_bytes, MAX_THROW_WAIT_NS);
        send_flow(&record.header);
    }
    if (!fits || !send_throw(&record))
        add_overflow(&(struct overflow_key){record.header.target,
                                            was_thrown_before(registers, exception),
                                            record.header.tid, record.subject},
                     1, 0);
    return 0;
}
