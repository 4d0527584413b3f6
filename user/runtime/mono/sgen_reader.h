/* SGen's heap: its nursery, its blocks of old objects, and its large ones. */
#pragma once

#include "heap_reader.h"
#include "mono/layout.h"

/* As runtime_ops.open_heap. */
struct heap_reader *sgen_open_heap(const struct mono_view *mono, GError **error);
