/* All that crosses between the BPF programs and the recorder. */
#pragma once

#include <allocbpf/lessons.h>
#include <allocbpf/probe.h>

#define DEFAULT_RING_BYTES (8U << 20)
#define MIN_RING_BYTES (1U << 20)
#define MAX_RING_BYTES (1U << 30)
#define BELL_BYTES 4096
#define MAX_TARGETS 64 /* recorded at the same time */
#define NO_TARGET MAX_TARGETS
#define MAX_SITES_PER_TARGET 64
#define MAX_SITES (MAX_TARGETS * MAX_SITES_PER_TARGET)
#define MAX_COPY_BYTES (256U << 10) /* of a stack or a buffer */
#define COPY_CHUNK_BYTES 1024U
#define MAX_UNSENT_TYPES 4096

/* A probe's cookie is its row in `sites`, with the number of its arming in the high half. */
#define COOKIE_ARMING_SHIFT 32

/* Fixed before a program is loaded. It is all that a program's .rodata holds. */
struct probe_settings {
    __u32 pid_namespace; /* the inode of the recorder's, or 0 in the initial one */
    __u32 ring_bytes;
};

enum record_kind {
    RECORD_ALLOC = 1,
    RECORD_BUFFER,
    RECORD_BUMP,
    RECORD_GC,
    RECORD_UNLOAD,
    RECORD_FORK, /* in a ring of its own */
    RECORD_CPU,
    RECORD_USDT,
    RECORD_OBJECT,
    RECORD_MISS,
    RECORD_THREAD,
    RECORD_MARKER,
    RECORD_PLACED,
    RECORD_HEAP,
    RECORD_NOTICE,
    RECORD_RELEASE,
    RECORD_SCHED,
    RECORD_CALL,
    RECORD_LOADER, /* a header alone, like the next */
    RECORD_SYNC,   /* the recorder's own: all that was sent before its time has come */
};

struct record_header {
    __u16 kind;    /* enum record_kind */
    __u16 target;  /* below MAX_TARGETS, or NO_TARGET */
    __u32 tid;     /* as seen in the recorder's PID namespace */
    __u64 time_ns; /* CLOCK_MONOTONIC */
    /* Some records are followed by a copy of the target's memory. */
    __u64 copy_address;
    __u32 copy_bytes;
    __u32 record_bytes; /* without the copy */
};
_Static_assert(sizeof(struct record_header) == 32, "BPF and user space share this layout");

#define WEIGHT_ONE 256 /* weights are fixed-point numbers */

/* RECORD_ALLOC: an object at an allocation probe. The copy is its stack.
 * RECORD_BUFFER: the same object once more. The copy is the buffer that it did not fit into.
 * RECORD_BUMP: a watched thread has taken room for an object. The copy is its stack. That object
 * has no type yet, so the type and size are those of the one before it, or 0. */
struct alloc_record {
    struct record_header header;
    __u16 role;          /* enum probe_role */
    __u16 thinning;      /* 1, or N if only one hit in N was sent */
    __u32 weight;        /* of the slot, before thinning */
    __u32 slot, hit_ppm; /* as in struct lane_slot */
    __u64 type_handle;   /* an address in the target; resolve it before it is unloaded */
    __u64 size_bytes;
    __u64 context;
    __u64 pc, sp, bp;
    __u64 arming; /* of the probes that saw it */
};
_Static_assert(sizeof(struct alloc_record) == 104, "BPF and user space share this layout");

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

/* A hit of one of the probes that only tell of a subject. The copy, if any, is its stack. */
struct notice_record {
    struct record_header header;
    __u32 role, is_beginning;
    __u64 subject; /* of a throw, its type */
    __u64 pc, sp, bp;
};
_Static_assert(sizeof(struct notice_record) == 72, "BPF and user space share this layout");

/* A collector waits at PROBE_HEAP, for the recorder to look at the heap. */
struct heap_record {
    struct record_header header;
    __u64 number;     /* counts a target's from 1, so a gap shows */
    __u32 has_marked; /* else it is about to move objects */
    __u32 is_for_snapshot;
    __u64 subject;
};

enum sched_step {
    SCHED_RUN,
    SCHED_YIELD, /* it leaves its core, and could still run */
    SCHED_BLOCK,
    SCHED_WAKE, /* also of a new thread */
    SCHED_EXIT,
    SCHED_CONTEND, /* from here on they are from PROBE_MONITOR */
    SCHED_ACQUIRE,
};

#define NO_SYSCALL 0xffff

/* Of the header's thread. Most end before `lock`. A stack that the walker does not know is the
 * copy. */
struct sched_record {
    struct record_header header;
    __u8 step;                          /* enum sched_step */
    __u8 is_paused : 1, is_on_disk : 1; /* SCHED_BLOCK: by its collector; uninterruptibly */
    __u16 syscall;                      /* that it blocks in, or that its waker is in */
    union {
        __u32 cpu, waker;
        __u32 site; /* what was taught for its stack, or 0 */
    };
    __u64 ran_ns; /* its time on a core so far, by the scheduler's own count */
    union {
        struct {
            __u64 lock, type_handle;
        };
        char name[16]; /* SCHED_EXIT */
    };
    __u64 pc, sp, bp;
};
_Static_assert(sizeof(struct sched_record) == 88, "BPF and user space share this layout");

/* A thread that has fired a hook of --calls. The sums are from its first. */
struct call_thread {
    __u32 target, tid;
    __u64 off_ns;  /* off the CPU, up to when it last came back */
    __u64 held_ns; /* waiting for room in the ring */
    /* When it last came to a core or left it, as far as is known. */
    __u64 switched_ns;
    __u64 switches; /* so far: odd while it is off the CPU */
    __u64 ran_ns;   /* its time on a core by then, by the scheduler's own count */
};

struct call_record {
    struct record_header header;
    __u64 step; /* as in hooks.h */
    __u64 method, sp;
    __u64 off_ns, held_ns;
};
_Static_assert(sizeof(struct call_record) == 72, "BPF and user space share this layout");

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
    __u64 has_rung; /* the bell, since the recorder began its last batch */
};

/* What the recorder and the probe of PROBE_HEAP share about a target. */
struct heap_hold {
    __u64 asked;   /* the last record's number */
    __u64 waiting; /* the same for as long as the collector waits, and then 0 */
    /* The rest are the recorder's. */
    __u64 answered;
    __u64 progress_ns; /* when it last got on with an answer */
    __u64 patience_ns; /* how long the collector waits without that */
    __u64 wants_moves;
    __u64 snapshot_generation; /* for snapshots, the only one that waits; else 0 */
};

/* A lane is a set of a target's allocation probes that are armed and disarmed together. */
enum lane_kind {
    LANE_SMALL,
    LANE_LARGE,
    LANES_PER_TARGET,
};

#define MAX_LANES (MAX_TARGETS * LANES_PER_TARGET)

/* Written by the recorder: the time slot that is open now. */
struct lane_slot {
    __u32 arming; /* hits from any other arming come from a link that is being closed */
    __u32 weight; /* the inverse of the share of time that is armed */
    __u32 number;
    __u32 hit_ppm; /* millionths of the slot that one hit takes from its thread */
    __u64 end_ns;
};

/* Written by BPF, for each CPU: what a lane has cost the target. */
struct lane_cost {
    __u64 hits;
    __u64 program_ns;
};

/* The last two values of a watched thread's pointer into its buffer. Cleared by the recorder. */
struct bump_history {
    __u64 before_last, last;
};

/* Allocations that found the ring full are summed by type, so that totals stay right. */
struct unsent_key {
    __u16 target;
    __u16 role;
    __u32 tid;
    __u64 type_handle;
    __u64 stack; /* in exact mode, if the walker knew it */
};

struct unsent_sum {
    __u64 weight;
    __u64 weighted_bytes;
};

#define TASK_NAME_BYTES 16
#define MAX_KERNEL_FRAMES 112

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
    __u64 pc, sp, bp;                       /* in user space */
    __u64 kernel_frames[MAX_KERNEL_FRAMES]; /* innermost first */
};
_Static_assert(sizeof(struct cpu_record) == 1008, "BPF and user space share this layout");

#define USDT_TYPE_BYTES 256
#define NO_ARGUMENT (-1)

/* Which of a USDT probe's arguments to take, counted from 0. */
struct usdt_arguments {
    __s32 size, type;
    __s32 type_length; /* for a type that does not end in a NUL */
};

/* Hits that found the ring full are summed under this key, as a struct unsent_sum. */
struct usdt_object {
    __u32 target, tid;
    __u64 unread_type; /* its address, if that page was not in memory */
    char type[USDT_TYPE_BYTES];
};

/* A hit of a USDT probe. The copy is its stack. */
struct usdt_record {
    struct record_header header;
    __u64 size_bytes;
    __u64 pc, sp, bp;
    struct usdt_object object;
};
_Static_assert(sizeof(struct usdt_record) == 336, "BPF and user space share this layout");

/* An object in exact mode. */
struct object_record {
    struct record_header header;
    __u64 type_handle; /* 0 at a watchpoint's site that has not been taught */
    __u64 size_bytes;  /* there, the value that was written */
    __u32 stack;       /* as it was taught, or 0 */
    __u32 own_tid;     /* as the target sees it */
    __u64 address;     /* 0 if a RECORD_PLACED has it, or nobody needs it */
};
_Static_assert(sizeof(struct object_record) == 64, "BPF and user space share this layout");

/* An object that BPF could not describe by itself. The copy is its stack. */
struct miss_record {
    struct object_record object;
    __u64 registers[CPU_REGISTER_COUNT];
};

/* A thread with no watchpoint takes a buffer, and waits for one. */
struct thread_record {
    struct record_header header;
    __u64 context;
};

struct marker_record {
    struct record_header header;
    __s64 id;
    __u64 is_beginning;
};

#define MAX_WATCHED_THREADS 16384
#define MAX_MARKED_THREADS 16384
#define MAX_CALLING_THREADS 16384
#define MAX_BUMP_SITES 1024
#define MAX_BUMP_BYTES 8192 /* no object that JIT code makes by itself is larger */

/* Kept under a thread's id. */
struct watched_thread {
    __u64 context;
    __u64 is_armed;
};

/* Code that has just moved a thread's pointer past a new object, under the key of its rule. */
struct bump_site {
    struct probe_argument type, object;
};

/* What the recorder and the programs of exact mode share about a target. */
struct exact_target {
    struct lesson_seeds seeds;
    __u64 is_marked;                  /* only objects inside a marker's window are sent */
    __u64 is_nested;                  /* it has a PID namespace of its own */
    __u64 is_checked;                 /* every stack is sent raw, beside the walker's answer */
    __u64 runtime_start, runtime_end; /* code whose objects are seen by uprobes */
    __u64 has_unwatched_thread;
    __u64 largest_bytes;     /* of any object so far */
    __u64 loader_handled_ns; /* the time of the last RECORD_LOADER that has been dealt with */
    __u64 loader_missed_ns;  /* and of the last whose thread did not wait for that */
};
