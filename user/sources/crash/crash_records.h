/* What crosses between crash.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define SIGNAL_MASK 0x7f /* of a status, as wait gives it */

struct process_fate {
    __u32 signal;
    __u32 is_out_of_memory;
};
