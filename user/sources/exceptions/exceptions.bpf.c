/* Each throw, with its stack. The subject that is sent is the exception's type. */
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

/* In a storm of throws, a short wait lets the recorder wake up. If that is not enough the count
 * stays right, and other records keep their room. */
SEC("uprobe")
int on_throw(void *registers)
{
    bool fits = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < MAX_THROW_BYTES;
    struct runtime_event_record record;

    if (!read_runtime_event(&record, registers) || !record.subject)
        return 0;
    record.subject = read_word(record.subject) & ~TYPE_TAG_MASK;
    select_stack(&record.header, record.registers.sp);
    if (fits) {
        wait_for_room(record.header.copy_bytes, MAX_THROW_WAIT_NS);
        send_flow(&record.header);
    }
    if (!fits || !send_throw(&record))
        add_overflow(&(struct overflow_key){record.header.target, .tid = record.header.tid,
                                            .type_handle = record.subject},
                     1, 0);
    return 0;
}
