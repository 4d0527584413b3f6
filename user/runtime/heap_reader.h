/* How to read a runtime's heap from outside, without its help. A snapshot first takes what changes,
 * while the process stands still, and asks about types afterwards. */
#pragma once

#include "process/process.h"

#include <allocbpf/event.h>

#define MAX_HEAP_SEGMENTS (4U << 20)
#define MAX_SHAPE_REFERENCES (1U << 20)

enum heap_space {
    SPACE_GEN0,
    SPACE_GEN1,
    SPACE_GEN2,
    SPACE_LOH,
    SPACE_POH,
    SPACE_FROZEN, /* its objects never die */
    SPACE_UNUSED, /* the GC keeps it for later */
};

struct heap_segment {
    struct code_range range; /* of its objects */
    struct code_range committed;
    enum heap_space space;
    bool has_blocks; /* each with slots of one size. Otherwise one object follows another */
    uint64_t place;  /* the caller's to use */
};

/* Where the objects of a type have their references. */
struct heap_shape {
    GArray *offsets;          /* uint32_t */
    uint32_t elements_offset; /* unless it is 0, those are in each element from there on */
    bool has_pairs;           /* of a key and a value, which lives only as long as its key */
    uint64_t loader;          /* an object that each of them keeps alive, or 0 */
};

enum root_trait {
    ROOT_PINS = 1 << 0,
    ROOT_FINALIZES = 1 << 1,
};

/* Any address may be of what is no object. */
struct root_sink {
    void *context;
    uint64_t (*word_at)(void *context, uint64_t address); /* in the copy of the heap, or 0 */
    void (*add_root)(void *context, struct event_root root, unsigned traits);
    void (*add_pair)(void *context, uint64_t key, uint64_t value);
};

struct heap_reader;

/* The first three also serve a process that runs, and only those may be called by any thread. */
struct heap_reader_ops {
    /* Whether a GC is in the middle of moving objects. */
    bool (*is_moving)(const struct heap_reader *reader);

    /* Appends them in any order. Returns false if some may be missing. */
    bool (*list_segments)(const struct heap_reader *reader, GArray *segments);

    /* Between the objects in those, as of the last GC; 0 if it is not known. */
    uint64_t (*free_bytes)(const struct heap_reader *reader);

    /* Keeps all else that changes. Appends the struct code_range of its segments that hold no
     * objects and must not be walked. Returns false if some of that cannot be read. */
    bool (*copy_roots)(struct heap_reader *reader, GArray *gaps);

    /* After that: where a thread's stack ends at the latest, or 0 if it holds no references. */
    uint64_t (*stack_end)(const struct heap_reader *reader, const struct thread_registers *thread);

    void (*add_roots)(struct heap_reader *reader, const struct root_sink *sink);

    /* Fills in a shape whose `offsets` are empty. */
    void (*describe)(struct heap_reader *reader, uint64_t type, struct heap_shape *shape);

    /* The field at one of a shape's offsets, or NULL. The caller frees it. */
    char *(*field_at)(struct heap_reader *reader, uint64_t type, uint32_t offset);

    /* From the start of an object, or 0 if it has no field with that name. */
    uint32_t (*offset_of)(struct heap_reader *reader, uint64_t type, const char *field);

    /* For a dump: an assembly whose file is not the one that was loaded, or NULL. It may be NULL.
     */
    const char *(*find_wrong_assembly)(struct heap_reader *reader);

    void (*free)(struct heap_reader *reader);
};

struct heap_reader {
    const struct heap_reader_ops *ops;
    struct process *process;
    const char *code_file; /* that the runtime maps for JIT code and its loader's heaps, or NULL */

    bool has_precise_stacks; /* its GC takes no word on a stack for a reference by mere chance */

    /* A block begins with the size of its slots, in 16 bits. */
    uint32_t block_bytes, first_slot_offset;
};

static inline void heap_reader_free(struct heap_reader *reader)
{
    if (reader)
        reader->ops->free(reader);
}
DEFINE_AUTOPTR(HeapReader, heap_reader)
