/* An object has no address yet when an allocation probe sees it, so a second probe tells that. */
#pragma once

#include "probe.bpf.h"

static __always_inline void send_placed(void *registers, const struct probe_point *point,
                                        __u64 cookie, __u64 time_ns)
{
    struct placed_record record = {
        header_of(RECORD_PLACED, sizeof(record), cookie, time_ns),
        read_argument(registers, &point->subject),
        point->role,
        cookie >> COOKIE_ARMING_SHIFT,
    };

    send(&record, sizeof(record), BPF_RB_NO_WAKEUP);
}
