/* Questions to a heap, mostly while its GC is waiting at PROBE_HEAP. */
#pragma once

#include <allocbpf/event.h>
#include <allocbpf/plugs.h>
#include <allocbpf/symbolizer.h>

struct heap_moment {
    uint32_t generation; /* of the GC, which takes the younger ones too */
    bool is_background;  /* it began in an earlier pause */
    uint64_t subject;
};

enum object_state {
    OBJECT_OLDER, /* than what is being collected */
    OBJECT_ALIVE,
    OBJECT_DEAD,
    OBJECT_STRAY, /* something else is at its address */
};

struct heap_object {
    uint64_t address, type_handle;
    bool is_large; /* by runtime.large_object_bytes */

    enum object_state state : 8;
    uint8_t generation; /* the youngest that it can be in from now on */
};

/* Takes a snapshot. References come in the order of their objects, before or after them. Both they
 * and roots may point at what is no object. */
struct heap_sink {
    struct symbolizer *symbolizer;
    void *context;
    /* `type` is NULL if it cannot be read. */
    void (*add_object)(void *context, uint64_t address, struct type_info *type, uint64_t bytes,
                       uint64_t references);
    void (*add_reference)(void *context, uint64_t address);
    void (*add_root)(void *context, const struct event_root *root);

    /* In a walk, it is asked every few milliseconds whether the GC has waited until now. If
     * not, all that was added since it last said yes is dropped. */
    bool (*is_held)(void *context);
};

/* A snapshot that the runtime makes itself, in GCs of its own. */
struct heap_stream {
    int fd;                /* readable when there is something to read */
    uint64_t walk_ns;      /* when it gave its first object; 0 until then */
    unsigned collections;  /* the full ones that it causes, from its opening to its end */
    uint64_t buffer_bytes; /* the most that the runtime holds for us */
    bool is_whole, has_overflowed;

    /* Passes on what has come, without waiting. Returns false once no more will. */
    bool (*read)(struct heap_stream *stream);
    void (*free)(struct heap_stream *stream);
};
