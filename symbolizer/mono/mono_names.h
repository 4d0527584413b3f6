/* Names for Mono's classes and methods, from its structures and from the lines of its perf map.
 * The caller frees every result. */
#pragma once

#include "layout.h"
#include "managed.h"

/* NULL if `klass` is not a class. */
char *mono_class_name(const struct mono_view *mono, uint64_t klass);

bool mono_class_is_value(const struct mono_view *mono, uint64_t klass);

/* As managed_ops.find_method, and whether it is transient. It has no name if it cannot be read. */
void mono_describe_method(const struct mono_view *mono, uint64_t method, struct code_info *code);

/* Mono's wrappers are its own glue, such as its allocators. `wrapper_type` is MonoWrapperType, and
 * `method` may be NULL. */
char *mono_wrapper_name(unsigned wrapper_type, const char *method);
char *mono_trampoline_name(const char *name);

/* "(wrapper TYPE) Space.Outer/Inner`1<int>:Method<long> (string)" in our spelling. */
char *mono_respell(const char *perf_map_name, enum symbol_kind *kind);
