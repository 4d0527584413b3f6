/* Every hit of a USDT probe, as an allocation. */
#include "usdt_records.h"

#define OVERFLOW_KEY struct usdt_object
#include "overflow.bpf.h"
#include "stack.bpf.h"
#include "usdt_arguments.bpf.h"

#include <linux/ptrace.h>

struct usdt_arguments arguments;

static __always_inline long argument(struct pt_regs *registers, __s32 index)
{
    long value = 0;

    if (index != NO_ARGUMENT)
        usdt_argument(registers, (__u32)index, &value);
    return value;
}

__noinline int send_hit(const struct usdt_record *record)
{
    return record && send_with_copy(record, sizeof(*record), 0);
}

SEC("uprobe")
int on_hit(struct pt_regs *registers)
{
    long size = argument(registers, arguments.size);
    __u64 type = argument(registers, arguments.type);
    __u64 type_bytes = argument(registers, arguments.type_length) + 1;
    struct usdt_record record = {
        .header = header_of(RECORD_USDT, sizeof(record), bpf_get_attach_cookie(registers),
                            bpf_ktime_get_ns()),
        .size_bytes = size > 0 ? size : 0,
        .registers = stack_registers_of(registers),
    };

    if (arguments.type_length == NO_ARGUMENT)
        type_bytes = USDT_TYPE_BYTES;
    barrier_var(type_bytes);
    if (type_bytes > USDT_TYPE_BYTES)
        type_bytes = USDT_TYPE_BYTES;
    if (bpf_probe_read_user_str(record.object.type, type_bytes, (const void *)type) < 0)
        record.object.unread_type = type;
    record.object.target = record.header.target;
    record.object.tid = record.header.tid;
    select_stack(&record.header, record.registers.sp);
    if (!send_hit(&record))
        add_overflow(&record.object, 1, record.size_bytes);
    return 0;
}
