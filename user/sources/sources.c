#include "sources.h"

/* Each row is the struct source_ops NAME_source. */
/* clang-format off */
#define SOURCE_ROWS(ROW) \
    ROW(cpu) \
    ROW(flow) \
    ROW(sched)  /* early, so that threads' states begin when the recording does */ \
    ROW(timeline) \
    ROW(contention) \
    ROW(alloc) \
    ROW(exact) \
    ROW(usdt) \
    ROW(gc) \
    ROW(gc_details) \
    ROW(lifetime)  /* after those that tell it of objects */ \
    ROW(heap) \
    ROW(memory) \
    ROW(crash) \
    ROW(native) \
    ROW(jit) \
    ROW(exceptions) \
    ROW(blocked) \
    ROW(pool) \
    ROW(requests) \
    ROW(calls) \
    ROW(unload)  /* last, since it lets the unloading thread go on */
/* clang-format on */

#define AS_DECLARATION(name) extern const struct source_ops name##_source;
#define AS_ENTRY(name) &name##_source,

SOURCE_ROWS(AS_DECLARATION)

const struct source_ops *const all_sources[] = {SOURCE_ROWS(AS_ENTRY) NULL};
