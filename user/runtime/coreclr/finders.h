/* What is found in CoreCLR's machine code. Each CPU's folder implements this. Those that take an
 * `error` return false and set it to the check that failed. */
#pragma once

#include "byte_counters.h"
#include "gc_interface.h"
#include "regions.h"

/* The runtime lists the functions behind the class library's methods, each beside its name. */
#define FCALL_FROM_NAME (-8)
#define QCALL_FROM_NAME 8

/* The GC that the process has chosen: workstation or server, built in or a library. */
struct coreclr_collector {
    const struct function *gateway; /* the runtime's one function that calls IGCHeap::Alloc */
    uint64_t heap_pointer;          /* the runtime's global that holds the IGCHeap */
    const struct module *module;
    struct program *program;           /* of `module` */
    uint64_t methods[HEAP_SLOT_COUNT]; /* its vtable */
};

/* A method of IGCHeap, or NULL. */
static inline const struct function *
coreclr_collector_method(const struct coreclr_collector *collector, enum heap_slot slot)
{
    return program_function(collector->program, collector->methods[slot] - collector->module->bias);
}

/* The global that such a method returns, as an address in the file, or 0. */
static inline uint64_t coreclr_collector_global(const struct coreclr_collector *collector,
                                                enum heap_slot getter)
{
    return program_first_global_read(collector->program,
                                     coreclr_collector_method(collector, getter));
}

/* Sets the first two fields. `program` is the runtime's own. */
bool coreclr_find_gateway(struct program *program, struct coreclr_collector *collector,
                          GError **error);

/* The helpers that JIT code calls for a new object, and to profile itself. The caller owns each
 * array. */
GPtrArray *coreclr_select_fast_helpers(struct program *program);
GPtrArray *coreclr_select_pgo_helpers(struct program *program);

/* The probes for sampled allocations and for GCs; for exact mode; and for tracking objects. */
bool coreclr_add_collector_probes(const struct runtime_code *code, GError **error);
bool coreclr_add_helper_probes(const struct runtime_code *code, GError **error);
bool coreclr_add_heap_probes(const struct runtime_code *code, struct coreclr_regions *regions,
                             GError **error);

/* Of the last, only PROBE_HEAP and the regions, if the GC has them. */
void coreclr_add_move_probe(const struct runtime_code *code, struct coreclr_regions *regions);

bool coreclr_byte_counters_find(const struct runtime_code *code,
                                struct coreclr_byte_counters *counters);
