/* What the task iterator tells the recorder of each thread. */
#pragma once

#include <allocbpf/records.h>

struct thread_reading {
    __u32 tid;
    __u8 is_asleep, is_on_disk; /* the second: uninterruptibly */
    __u16 syscall;              /* as in struct sched_record */
    __u64 switches;             /* the times that it has left a core */
    struct stack_registers registers;
    __u64 thread_pointer;
    __u64 first_frame; /* the top of the main thread's stack */
    char name[16];
};
_Static_assert(sizeof(struct thread_reading) == 72, "BPF and user space share this layout");
