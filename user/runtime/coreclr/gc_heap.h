/* CoreCLR's heap, by way of the GC's own description of itself for debuggers. */
#pragma once

#include "runtime.h"

/* As runtime_ops.open_heap. */
struct heap_reader *coreclr_open_heap(const struct runtime *runtime, GError **error);
