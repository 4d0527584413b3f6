/* A snapshot of SGen's heap, read while a major GC waits between marking and sweeping. */
#pragma once

#include "finders.h"
#include "mono/layout.h"

/* As runtime_ops.walk_heap. */
bool sgen_walk(const struct mono_view *mono, const struct sgen_tables *tables,
               const struct heap_moment *moment, const struct heap_sink *sink);
