/* What crosses between the recorder and every BPF program, or between sources. A source's own
 * records are in its folder. */
#pragma once

#include <allocbpf/probe.h>

#define DEFAULT_RING_BYTES (8U << 20)
#define MIN_RING_BYTES (1U << 20)
#define MAX_RING_BYTES (1U << 30)
#define WAKEUP_RING_BYTES 4096
#define MAX_TARGETS 1024 /* recorded at the same time. Large maps are sized for the recording */
#define NO_TARGET MAX_TARGETS
#define MAX_POINTS_PER_TARGET 64
#define MAX_POINTS (MAX_TARGETS * MAX_POINTS_PER_TARGET)
#define MAX_COPY_BYTES (256U << 10) /* of a stack or a buffer */
#define COPY_CHUNK_BYTES 1024U
#define MAX_OVERFLOW_TOTALS 4096
#define MAX_KERNEL_FRAMES 112
#define TYPE_TAG_MASK 7ULL /* a GC's bits in an object's first word */

/* A probe's cookie is its row in `points`, with the number of its arming in the high half. */
#define COOKIE_ARMING_SHIFT 32

/* Fixed before a program is loaded. It is all that a program's .rodata holds. */
struct probe_settings {
    __u32 pid_namespace; /* the inode of the recorder's, or 0 in the initial one */
    __u32 ring_bytes;
    __u32 source;    /* as in a record's header */
    __u32 has_flows; /* with --async */
};

enum record_kind {
    /* Every source of the target gets these. */
    RECORD_GC,
    RECORD_UNLOAD, /* a header alone: code and types are about to be freed */
    RECORD_PLACED,
    RECORD_FLOW, /* these two are in flow.h */
    RECORD_FLOW_TYPE,

    RECORD_OWN = 16, /* from here on, each source numbers the records that only it gets */
};

struct record_header {
    __u8 kind;     /* enum record_kind */
    __u8 source;   /* that sent it, by its place among the recorder's */
    __u16 target;  /* below MAX_TARGETS, or NO_TARGET */
    __u32 tid;     /* as seen in the recorder's PID namespace */
    __u64 time_ns; /* CLOCK_MONOTONIC */
    /* Some records are followed by a copy of the target's memory. */
    __u64 copy_address;
    __u32 copy_bytes;
    __u32 record_bytes; /* without the copy */
};
_Static_assert(sizeof(struct record_header) == 32, "BPF and user space share this layout");

/* Where the unwinding of a stack starts. */
struct stack_registers {
    __u64 pc, sp, fp;
};

/* A hit of a probe point that only tells of its subject. The copy, if any, is its stack. */
struct runtime_event_record {
    struct record_header header;
    __u64 role, subject;
    struct stack_registers registers;
};
_Static_assert(sizeof(struct runtime_event_record) == 72, "BPF and user space share this layout");

struct gc_record {
    struct record_header header;
    __u32 step; /* enum gc_step */
    __u32 generation;
};
_Static_assert(sizeof(struct gc_record) == 40, "BPF and user space share this layout");

/* Where a thread's last object was put. */
struct placed_record {
    struct record_header header;
    __u64 address;
    __u32 role, arming;
};

struct collector_state {
    __u64 pauses; /* so far */
    __u64 is_paused;
    __u64 running; /* a bit for each generation whose collection has begun and not ended */
};

/* What the recorder shares with every thread that waits for it. */
struct hold_state {
    __u64 recorder_task; /* its thread, as the kernel has it */
    __u64 patience_ns;   /* how long a thread waits without progress */
    __u64 progress_ns;   /* when it last got on */
    __u64 caught_up_ns;  /* it has dealt with every older record */
    /* These are BPF's. */
    __u64 timed_out_ns;
    __u64 has_woken; /* the recorder, since that began its last batch */
};

/* What finds the ring full is summed by type, so that totals stay right. A source's map of those
 * may have another key, which also begins with the target. */
struct overflow_key {
    __u16 target;
    __u16 role;
    __u32 tid;
    __u64 type_handle;
    __u64 stack; /* in exact mode, if the walker knew it */
};

struct overflow_total {
    __u64 weight;
    __u64 weighted_bytes;
};

/* A thread with no watchpoint takes a buffer, and waits for one. */
struct thread_record {
    struct record_header header;
    __u64 context;
};
