/* The blocks that glibc's allocator gives out and takes back. */
#include "flow.bpf.h"
#include "native_records.h"
#include "stack.bpf.h"

#define LEAST_MAPPED_BYTES (64U << 10)
#define MAX_ERRNO 4095ULL

/* In a virtual machine. The kernel single-steps a return. */
#define FREE_TRAP_NS 1000
#define RETURN_TRAP_NS 7000

__u64 spent_ns[MAX_TARGETS];

__noinline int send_block(const struct block_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

SEC("uprobe")
int on_allocator(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers), start_ns = bpf_ktime_get_ns();
    const struct probe_point *point = point_of(cookie);

    if (!point)
        return 0;

    struct block_record record = {
        header_of(RECORD_BLOCK, sizeof(record), cookie, start_ns),
        read_argument(registers, &point->subject),
        .interval = cookie >> COOKIE_ARMING_SHIFT,
        .registers = stack_registers_of(registers),
    };
    bool is_wanted = record.address && record.address < -MAX_ERRNO;

    if (point->role == PROBE_FREE) {
        record.header.kind = RECORD_FREE;
        if (is_wanted)
            send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
        is_wanted = false;
    } else if (point->role == PROBE_MAPPING) {
        record.address += CHUNK_HEADER_BYTES;
        record.bytes = read_argument(registers, &point->size);
        record.is_mapped = true;
        is_wanted &= record.bytes >= LEAST_MAPPED_BYTES;
    } else {
        __u64 word = read_word(record.address - sizeof(word));

        record.bytes = word & ~CHUNK_FLAGS;
        is_wanted &= !(word & CHUNK_IS_MAPPED);
    }
    if (is_wanted) {
        select_stack(&record.header, record.registers.sp);
        send_flow(&record.header);
        send_block(&record);
    }
    __sync_fetch_and_add(&spent_ns[target_of(cookie)],
                         bpf_ktime_get_ns() - start_ns +
                             (point->role == PROBE_FREE ? FREE_TRAP_NS : RETURN_TRAP_NS));
    return 0;
}
