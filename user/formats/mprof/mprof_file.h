/* The container of Mono's old logging profiler: blocks of numbers, and ids for classes and methods.
 * Its counter is in nanoseconds from the start. See docs/logging-profiler.md. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct mprof_file;

enum mprof_block {
    MPROF_EVENTS = 6,
    MPROF_SAMPLES = 7,
    MPROF_HEAP = 8,
    MPROF_HEAP_SUMMARY = 9,
};

/* They turn on the decoder's reports. */
enum mprof_flag {
    MPROF_WITH_ALLOCATIONS = 1 << 3 | 1 << 7,
    MPROF_WITH_JIT = 1 << 4,
    MPROF_WITH_GC = 1 << 8,
    MPROF_WITH_CALLS = 1 << 12 | 1 << 16,
    MPROF_WITH_SAMPLES = 1 << 15,
};

/* The caller closes the result, which ends the file. */
struct mprof_file *mprof_open(FILE *out, unsigned flags, uint64_t wall_ns, uint64_t duration_ns);
void mprof_close(struct mprof_file *file);

/* A name must outlive the file. */
uint32_t mprof_class(struct mprof_file *file, const char *name);
uint32_t mprof_method(struct mprof_file *file, const char *name);

/* Ends the block before. `number` is that of the thread for events, and of the GC for the
 * heap. */
void mprof_begin(struct mprof_file *file, enum mprof_block block, uint64_t number,
                 uint64_t time_ns);

/* An item of the block. */
void mprof_put(struct mprof_file *file, uint64_t number);

/* The start of an event, whose fields are put after it. */
void mprof_put_event(struct mprof_file *file, unsigned code, unsigned data);

/* The field by which an event moves its thread's counter on. */
void mprof_put_time(struct mprof_file *file, uint64_t later_ns);
