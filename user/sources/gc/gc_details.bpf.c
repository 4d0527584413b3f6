/* Requests for a GC, with their stacks, and the heap's size after one. */
#include "gc_details_records.h"
#include "runtime_event.bpf.h"
#include "stack.bpf.h"

SEC("uprobe")
int on_gc_detail(void *registers)
{
    struct runtime_event_record record;

    if (!read_runtime_event(&record, registers))
        return 0;
    if (record.role == PROBE_HEAP_SIZE) {
        send(&record, sizeof(record), 0);
        return 0;
    }
    select_stack(&record.header, record.registers.sp);
    send_with_copy(&record, sizeof(record), 0);
    return 0;
}
