/* What the finders in CoreCLR's code share. */
#pragma once

#include "coreclr/finders.h"
#include "x86/probing.h"

/* The function that runs at the start of every GC, or at its end. NULL if there is none. */
const struct function *coreclr_collector_hook(const struct coreclr_collector *collector,
                                              bool is_beginning);

/* The global that the object of the virtual call at `index` was loaded from, or 0. */
uint64_t coreclr_receiver_of(struct program *program, const struct function *function,
                             size_t index);

/* The GC is not told an object's type, but the allocators first note it in their Thread. Gives the
 * way there from an allocation context, whose register is for the caller to fill in. */
bool coreclr_find_type_argument(const struct runtime_code *code, struct probe_argument *type,
                                GError **error);

/* Adds `point`, with its context filled in, wherever it finds that a thread ends. */
void coreclr_add_thread_end_probes(const struct runtime_code *code, struct probe_point point);
