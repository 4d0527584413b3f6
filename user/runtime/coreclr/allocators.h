/* The runtime's side of an allocation: the functions that call the collector. */
#pragma once

#include "runtime.h"

struct coreclr_allocators {
    const struct function *gateway; /* the one function that calls IGCHeap::Alloc */
    uint64_t heap_pointer;          /* the global that holds the IGCHeap */
};

/* Each returns false and sets `error` to the check that failed. */
bool coreclr_find_allocators(struct program *program, struct coreclr_allocators *allocators,
                             GError **error);

/* The collector is not told an object's type, but the allocators first note it in their Thread.
 * Gives the way there from an allocation context, whose register is for the caller to fill in. */
bool coreclr_find_type_argument(struct program *program,
                                const struct coreclr_allocators *allocators,
                                struct probe_argument *type, GError **error);

/* The global that the object of the virtual call at `index` was loaded from, or 0. */
uint64_t coreclr_receiver_of(struct program *program, const struct function *function,
                             size_t index);
