/* For a source whose probe points each tell of one value. */
#pragma once

#include "probe.bpf.h"

/* Returns false if the probe has no point. */
static __always_inline bool read_runtime_event(struct runtime_event_record *record, void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);
    const struct probe_point *point = point_of(cookie);

    if (!point)
        return false;
    *record = (struct runtime_event_record){
        .header = header_of(RECORD_OWN, sizeof(*record), cookie, bpf_ktime_get_ns()),
        .role = point->role,
        .subject = read_argument(registers, &point->subject),
        .registers = stack_registers_of(registers),
    };
    return true;
}
