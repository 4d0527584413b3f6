/* Where a thread that ends gives its allocation buffer back to the collector. */
#pragma once

#include "runtime.h"

/* Adds `point` there, with its context filled in. `program` is the runtime's own. Where no such
 * place is found, it adds nothing. */
void coreclr_add_thread_end_probes(struct runtime *runtime, struct program *program,
                                   struct probe_point point);
