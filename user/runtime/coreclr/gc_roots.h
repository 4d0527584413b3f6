/* CoreCLR's roots: static fields, handles, the finalizer queue, and where its threads' stacks are.
 */
#pragma once

#include "gc_globals.h"

struct gc_roots;

/* As heap_reader_ops.copy_roots. The caller owns the result, which is NULL on failure. */
struct gc_roots *gc_roots_copy(const struct gc_globals *globals, GArray *gaps);
void gc_roots_free(struct gc_roots *roots);
DEFINE_AUTOPTR(GcRoots, gc_roots)

/* As in struct heap_reader_ops. */
uint64_t gc_roots_stack_end(const struct gc_roots *roots, uint64_t sp);
void gc_roots_add(const struct gc_roots *roots, const struct root_sink *sink);

/* What the handle at that address referred to, or 0. */
uint64_t gc_roots_target_of(const struct gc_roots *roots, uint64_t handle);
