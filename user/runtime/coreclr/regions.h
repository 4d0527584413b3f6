/* Reads a GC's marks and its plan, as it does itself for a weak handle. */
#pragma once

#include "heap.h"
#include "process/process.h"

/* All are addresses in the process. */
struct coreclr_regions {
    struct {
        uint64_t bounds[2]; /* in either order */
        uint64_t shift, generations, compacts_large;
    } globals;

    /* From the first GC on, since a runtime that is starting has none yet. */
    struct heap_tables tables;
    uint64_t background_marks;
};

/* Sets those, unless they are set. Returns false if it has none, or none yet. */
bool coreclr_find_tables(struct coreclr_regions *regions, const struct process *process);

/* As runtime_ops.check_liveness and runtime_ops.relocate. */
bool coreclr_check_liveness(struct coreclr_regions *regions, const struct process *process,
                            const struct heap_moment *moment, struct heap_object *objects,
                            size_t count);
bool coreclr_relocate(const struct coreclr_regions *regions, const struct process *process,
                      const struct heap_moment *moment, struct heap_object *objects, size_t count);
