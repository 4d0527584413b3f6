/* What crosses between requests.bpf.c and the recorder. */
#pragma once

#include <allocbpf/flow.h>
#include <allocbpf/plugs.h>

enum {
    RECORD_REQUEST_BEGIN = RECORD_OWN,
    RECORD_REQUEST_END,
};

/* A request's key is an odd number that rises by two with each connection, and then its ordinal
 * there, from 1. Unlike an address, that lasts through a GC. */
#define KEY_CONNECTION_SHIFT 32
#define KEY_NONE 0
#define KEY_BEING_FILLED 1

struct request_begin_record {
    struct record_header header;
    __u64 key; /* KEY_NONE if ASP.NET Core's types are not known yet */
    __u64 interval, protocol, thread_pointer;
    __u64 queued_ns; /* at least, since it had arrived */
};

struct request_end_record {
    struct record_header header;
    __u64 key;
    __u64 has_only_run; /* in one frame of one thread, which has not slept meanwhile */
    struct request_text request;
};

/* BPF moves its objects' addresses with each GC. */
struct in_flight {
    __u64 begin_ns;
    __u32 target, tid;
    __u64 protocol;
    __u64 root; /* its outermost box, if that has been found */

    /* Until it first suspends it has no box. Its state machine is then at this slot of its thread's
     * stack, and the box will come a little after this address in the heap. Either may be 0. */
    __u64 stack_slot, allocated_at;
    __u64 thread_pointer, sleeps, frame; /* of its first thread, as it began */
};

#define MAX_IN_FLIGHT 4096
#define PLACES_FOR_A_KEY 16

/* Of all targets. Whoever takes a key out reports that request's end. */
struct in_flight_table {
    volatile __u64 keys[MAX_IN_FLIGHT];
    volatile struct in_flight requests[MAX_IN_FLIGHT];
};

/* From a thread's pointer to where it keeps its next free byte of the heap: at `offset` in the
 * thread-locals of a module, or if `is_indirect` at `field` from where that word points. */
struct allocation_path {
    __u32 module; /* 0 if it is not known */
    __u32 offset, is_indirect, field;
};

/* A trap is at the start of HostingApplication's method, which has the request as its argument. But
 * from .NET 10 on the JIT may inline that, and then it is where ProcessRequests tests the type. */
enum request_trap {
    TRAP_BEGIN, /* CreateContext(HttpProtocol) */
    TRAP_END,   /* DisposeContext(Context, Exception) */
    TRAP_COUNT,
};

struct request_target {
    __u64 traps, program_ns;           /* these three are BPF's */
    __u64 root_depth;                  /* how far up the stack the last request's root was */
    volatile __u64 interval;           /* the number of the one that is open, or 0 */
    volatile __u64 guards[TRAP_COUNT]; /* those places, or 0 */
    volatile __s64 machine_home;       /* of the pointer to its state machine there, from FP */
    __u64 tick_ns;                     /* of the kernel */
    struct heap_tables heap;
    struct allocation_path allocation;
};
