/* Where to probe glibc's allocator. Each CPU's folder implements this. */
#pragma once

#include "native_records.h"
#include "runtime.h"

/* Appends a struct probe for each point. Returns false if some were not found. */
bool malloc_find_probes(const struct module *libc, GArray *probes);
