/* What crosses between cpu.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define RECORD_CPU RECORD_OWN
#define TASK_NAME_BYTES 16

/* Whose CPU time is sampled. With neither, that of all in the recorder's PID namespace. */
struct cpu_scope {
    __u32 pid;
    __u32 ancestor; /* its descendants' */
};

#define KERNEL_NAME_BYTES 256

/* A question to the kernel about its own code, and the answer. */
struct kernel_lookup {
    __u64 address;
    char name[KERNEL_NAME_BYTES]; /* "NAME", "NAME [MODULE]", or the address if it has none */
};

/* A thread was running when the clock ticked. The copy is its stack, if it has one. */
struct cpu_record {
    struct record_header header;
    __u32 pid;
    __u32 kernel_depth;
    __u64 start_ns;    /* of its process, in CLOCK_BOOTTIME */
    __u64 stack_start; /* tells a process's programs apart; 0 if it has no memory of its own */
    char thread_name[TASK_NAME_BYTES], process_name[TASK_NAME_BYTES];
    struct stack_registers registers;       /* in user space */
    __u64 kernel_frames[MAX_KERNEL_FRAMES]; /* innermost first */
};
_Static_assert(sizeof(struct cpu_record) == 1008, "BPF and user space share this layout");
