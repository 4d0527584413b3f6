/* Where a live process's resident memory is. The file smaps would tell, but it holds the process's
 * lock on its mappings while it walks the whole managed heap. This asks pagemap about the rest. */
#pragma once

#include "heap_reader.h"

/* All but the limit. `reader` may be NULL. Any thread may call it. Returns false if the process is
 * gone, or a GC has come in between. */
bool residency_read(const struct process *process, const struct heap_reader *reader,
                    struct event_memory *memory);
