/* The collector that the process has chosen: workstation or server, built in or a library. */
#pragma once

#include "coreclr/gc_interface.h"
#include "x86/probing.h"

/* The runtime lists the functions behind the class library's methods, each beside its name. */
#define FCALL_FROM_NAME (-8)
#define QCALL_FROM_NAME 8

/* It lives as long as `program`, which is that of `module`. */
struct coreclr_collector {
    const struct module *module;
    struct program *program;
    const struct process *process;
    uint64_t vtable; /* in the process */
};

/* A method of IGCHeap, or NULL. */
const struct function *coreclr_collector_method(const struct coreclr_collector *collector,
                                                enum heap_slot slot);

/* The global that such a method returns, as an address in the file, or 0. */
uint64_t coreclr_collector_global(const struct coreclr_collector *collector, enum heap_slot getter);

/* The function that runs at the start of every collection, or at its end. NULL if there is none. */
const struct function *coreclr_collector_hook(const struct coreclr_collector *collector,
                                              bool is_beginning);

/* Adds the probes for allocations and collections. `type` is from coreclr_find_type_argument.
 * Returns false and sets `error` to the check that failed. */
bool coreclr_add_collector_probes(struct runtime *runtime,
                                  const struct coreclr_collector *collector,
                                  struct probe_argument type, GError **error);
