/* A thread's flow is the async work that it runs: a state machine or a task, those that await it,
 * and the request at their root. This is what crosses between BPF and the recorder for it. All
 * offsets are from the start of an object, and are 0 while they are not known. See
 * docs/internals/requests.md. */
#pragma once

#include <allocbpf/records.h>

#define MAX_FLOW_TYPES 32768
#define MAX_AWAITERS 48
#define MAX_FLOW_HOPS 96
#define MAX_FLOW_STACK_BYTES (32U << 10) /* that are searched */
#define ROUTE_UNITS 160                  /* of UTF-16, like the next */
#define TRACE_UNITS 32
#define STATE_RUNNING (-1) /* of a state machine. From 0 on, it is at one of its awaits */

enum flow_kind {
    FLOW_OTHER,
    FLOW_LINK,         /* it only leads to the next object, as a delegate does */
    FLOW_TASK,         /* `state` has its flags, and `other` its delegate */
    FLOW_BOX,          /* with a state machine in it. `other` has the HttpProtocol of a root */
    FLOW_BOX_OF_CLASS, /* `other` has its state machine, which is an object of its own */
    FLOW_MACHINE,      /* such an object. Only an async iterator has a `next` */
    FLOW_PROTOCOL,     /* Kestrel's HttpProtocol, which serves one request at a time. `next` has the
                        * host's context, and `state` an HTTP/1 connection's count of requests.
                        * `other` has an HTTP/2 stream's id, in its connection's context */
};

/* What the recorder has learned of a type. Its key is flow_type_key. */
struct flow_type {
    __u16 kind;
    __u16 next; /* what continues when it completes */
    __u16 state, other;
    __u16 context; /* a box's ExecutionContext, or the properties of a task that have that */
};

/* Of ASP.NET Core, by the type that has the field. */
struct http_layout {
    __u64 application_type, route_endpoint_type, activity_type, socket_connection_type;

    /* From the HttpProtocol in ProcessRequests's state machine, while that is still on a stack. */
    __s16 machine_state, machine_application, machine_box;
    __u16 machine_protocol; /* from that one's own start */
    __u16 root_protocol;    /* in its box */

    __u16 protocol_endpoint, protocol_method, protocol_connection, protocol_status,
        protocol_aborted;
    __u16 connection_id, connection_transport, transport_socket, socket_handle, handle_descriptor;
    __u16 endpoint_pattern, endpoint_name, pattern_text;
    __u16 host_http_context, host_activity, feature_activity, activity_trace;
    __u16 http_context_protocol;
    __u16 properties_context, context_values, activity_parent;
};

/* Of a process, by its PID. */
struct flow_target {
    __u64 heap_start, heap_bytes;
    __u16 index;                  /* among the recorder's targets */
    __u16 epoch;                  /* changes when the addresses of types may mean others */
    __u16 type_class, class_type; /* lead from a type back to itself, which tells that it is one */
    struct http_layout http;
};

static inline __u64 flow_type_key(const struct flow_target *target, __u64 type_handle)
{
    return (__u64)target->epoch << 48 | type_handle;
}

#define RECENT_PROTOCOLS 128

/* Those that BPF has lately met in a process, by a hash. Any may have moved since. */
struct recent_protocols {
    struct {
        __u64 protocol, host_context;
    } entries[RECENT_PROTOCOLS];
};

/* RECORD_FLOW_TYPE: BPF has met a type that it does not know. */
struct flow_type_record {
    struct record_header header;
    __u64 type_handle;
};

struct awaiter {
    __u64 type_handle; /* of its box, or of its state machine if that is an object */
    __s64 state;
};

/* The lengths are of the whole strings, which may not have fitted. A path is never read. */
struct request_text {
    __u32 route_length, name_length, trace_length;
    __u16 method; /* Kestrel's HttpMethod */
    __u16 is_routed;
    __u16 route[ROUTE_UNITS], name[ROUTE_UNITS], trace[TRACE_UNITS];
};

enum flow_runner {
    RUNNER_NONE,
    RUNNER_BOX,  /* it is the first of the awaiters too */
    RUNNER_TASK, /* as from Task.Run */
    RUNNER_ROOT, /* a request's outermost state machine, before it has a box */
};

#define FLOW_WINDOW_WORDS 64
#define FLOW_PASSED_WORDS 32

/* RECORD_FLOW: it comes before the record of a stack, and has the same thread and time. */
struct flow_record {
    struct record_header header;
    __u32 runner, count;
    __u64 running;  /* its address; for RUNNER_ROOT, that of the HttpProtocol's slot in the stack */
    __u64 depth;    /* where in the stack it was found, from the top */
    __u64 next;     /* where the walk is */
    __u64 root;     /* the request's outermost box, or 0 */
    __u64 protocol; /* 0 outside any request */
    union {
        struct awaiter awaiters[MAX_AWAITERS]; /* innermost first */
        struct {                               /* BPF's own stack is too small for these */
            __u64 window[FLOW_WINDOW_WORDS];   /* of the thread's */
            __u64 passed[FLOW_PASSED_WORDS];   /* objects that are not running, by a hash */
        };
    };
    struct request_text request;
};
