/* What crosses between exact.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>
#include <allocbpf/unwind_table.h>

enum {
    RECORD_OBJECT = RECORD_OWN,
    RECORD_MISS,
    RECORD_THREAD,
    RECORD_MARKER,
    RECORD_NAMED_MARKER,
    RECORD_FIRST_ACTIVITY,
    RECORD_CREATOR,
    RECORD_LOADER, /* a header alone, like the next */
    RECORD_SYNC,   /* the recorder's own: all that was sent before its time has come */
};

/* An object in exact mode. */
struct object_record {
    struct record_header header;
    __u64 type_handle; /* 0 at a watchpoint's site that is not known yet */
    __u64 size_bytes;  /* there, the value that was written */
    __u32 stack;       /* from the unwind cache, or 0 */
    __u32 own_tid;     /* as the target sees it */
    __u64 address;     /* 0 if a RECORD_PLACED has it, or nobody needs it */
    __u64 activity;    /* that its thread works for, or 0 */
};
_Static_assert(sizeof(struct object_record) == 72, "BPF and user space share this layout");

/* An object that BPF could not describe by itself. The copy is its stack. */
struct miss_record {
    struct object_record object;
    __u64 registers[CPU_REGISTER_COUNT];
};

struct marker_record {
    struct record_header header;
    __s64 id;
    __u64 is_beginning, activity;
};

#define MARKER_NAME_BYTES 1032 /* enough for the longest id, in any script */

struct named_marker_record {
    struct marker_record marker;
    char name[MARKER_NAME_BYTES];
};

/* A thread has just been given an activity, and waits until BPF has been told how to read one. */
struct first_activity_record {
    struct record_header header;
    __u64 thread_pointer;
};

/* An activity was started inside another. */
struct creator_record {
    struct record_header header;
    __u64 activity, creator;
};

/* The way from a thread to its EventSource activity. Offsets are from the start of each part. */
struct activity_layout {
    __u64 type;           /* of an activity; 0 until the rest is known */
    __u32 module, thread; /* the runtime's Thread is among that module's thread-locals */
    __u32 handle;         /* in that, of the managed Thread */
    __u32 context, values, guid, creator;
};

#define MAX_WATCHED_THREADS 16384
#define MAX_MARKED_THREADS 16384
#define MAX_BUMP_POINTS 1024
#define MAX_BUMP_BYTES 8192 /* no object that JIT code makes by itself is larger */

/* Kept under a thread's id. */
struct watched_thread {
    __u64 context;
    __u64 is_armed;
};

/* What the recorder and the programs of exact mode share about a target. */
struct exact_target {
    struct unwind_seeds seeds;
    __u64 is_marked;                  /* only objects inside a marker's window are sent */
    __u64 is_nested;                  /* it has a PID namespace of its own */
    __u64 is_checked;                 /* every stack is sent raw, beside the walker's answer */
    __u64 runtime_start, runtime_end; /* code whose objects are seen by uprobes */
    __u64 has_unwatched_thread;
    __u64 largest_bytes;     /* of any object so far */
    __u64 loader_handled_ns; /* the time of the last RECORD_LOADER that has been dealt with */
    __u64 loader_missed_ns;  /* and of the last whose thread did not wait for that */

    __u64 follows_activities; /* those that the marker library tells of */
    struct activity_layout activities;
    __u64 activity_handled_ns; /* as for the loader, of RECORD_FIRST_ACTIVITY */
    __u64 has_unread_context;
};
