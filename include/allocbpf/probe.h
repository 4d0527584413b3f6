/* A probe point as a runtime describes it, and as BPF programs read it. Registers and stack slots
 * differ between builds of a runtime, so they reach BPF as data. */
#pragma once

#include <allocbpf/cpu.h>
#include <linux/types.h>

/* A value at a probe point: `reg + offset`, where CPU_NO_REGISTER counts as 0. A first load takes
 * the 8 bytes at that address, and a second those at `field` from where the first points. */
struct probe_argument {
    __u16 reg; /* enum cpu_register */
    __u16 loads;
    __s32 field;
    __s64 offset;
};

enum probe_role {
    PROBE_REFILL,     /* a small object did not fit, and its thread's buffer is being replaced */
    PROBE_DIRECT,     /* a small object did not fit, and is placed outside the buffer */
    PROBE_LARGE,      /* every object of this kind comes by here: large, pinned or born old */
    PROBE_THREAD_END, /* a thread ends, and gives up its last buffer */
    PROBE_GC,         /* a step of a collection */
    PROBE_LOADER,     /* the dynamic loader has changed its list of libraries */
    PROBE_FORK,       /* a thread is about to start a process, or another program */
    PROBE_EXACT,      /* between them, these see every object that the runtime's own code makes */
    PROBE_ACTIVITY,   /* a thread's EventSource activity id is read or set */

    /* The rest tell of their point's subject. The first three follow a probe on the same thread. */
    PROBE_PLACED_SMALL, /* the address of the object at PROBE_REFILL or PROBE_DIRECT, or 0 */
    PROBE_PLACED_LARGE, /* of that at PROBE_LARGE */
    PROBE_PLACED_EXACT, /* of that at a PROBE_EXACT that has no subject */
    PROBE_HEAP,         /* a collector has marked what lives, or else has planned where that goes */

    PROBE_OWN, /* from here on, each source numbers the roles of the points that it finds itself */
};

#define ALL_ROLES (~0U)

enum gc_step {
    GC_PAUSE_BEGIN,
    GC_COLLECTION_BEGIN,
    GC_COLLECTION_END,
    GC_PAUSE_END,
};

struct probe_point {
    __u32 role; /* enum probe_role */

    __u32 is_pause;                     /* PROBE_GC: else a collection */
    struct probe_argument is_beginning; /* in the low 8 bits, for a role that comes in pairs */
    struct probe_argument generation;   /* PROBE_GC: in the low 32 bits */

    struct probe_argument type, size;

    /* PROBE_EXACT, if `has_room`: an object larger than this is seen at another point. */
    struct probe_argument room;
    __u16 has_room;

    /* PROBE_EXACT and PROBE_LARGE, on a conditional jump: only one of its ways makes an object.
     * That is when any of these flags is set, or else when none is. */
    __u8 flags;
    __u8 needs_flag;

    /* Two roles need to say so. At PROBE_EXACT it is the object's address, and at PROBE_GC the time
     * in microseconds at which the collector last asked for a pause. */
    __u32 has_subject;
    struct probe_argument subject;

    /* The allocation context holds a thread's buffer and its count of bytes. */
    struct probe_argument context;

    /* PROBE_REFILL and PROBE_THREAD_END: the buffer's contents are from the context's field at
     * `buffer_start_offset`, less `buffer_start_before`, to its field at `buffer_next_offset`. */
    __s16 buffer_start_offset, buffer_next_offset;
    __u16 buffer_start_before;
    __u16 is_buffer_uncounted; /* the runtime leaves it out of its count of bytes */

    /* At a throw: the subject has been thrown before if either of these fields is set. */
    __u32 trace_offsets[2];
};
_Static_assert(sizeof(struct probe_point) == 144, "BPF and user space share this layout");

/* Code that has just moved a thread's pointer past a new object. */
struct bump_point {
    struct probe_argument type, object;
};
