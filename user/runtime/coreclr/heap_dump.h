/* A snapshot of .NET's heap, from the events of a GC that EventPipe forces. */
#pragma once

#include "runtime.h"

/* As runtime_ops.open_heap. */
struct heap_stream *coreclr_open_heap(const struct runtime *runtime, const struct heap_sink *sink,
                                      uint64_t most_bytes, GError **error);

/* Passes on what one of the runtime's events holds, and returns whether that was objects. */
bool coreclr_read_heap_event(const struct program_event *event, const struct heap_sink *sink);
