/* Mono's tables of JIT code, one for each domain, searched where they are. Nothing is copied in
 * advance, so attaching costs the same however much code there is. */
#pragma once

#include "layout.h"
#include "managed.h"

#define MAX_MONO_DOMAINS 4096

/* As managed_ops.find_code. */
bool mono_jit_find(const struct mono_view *mono, uint64_t address, struct code_info *code);

/* Returns how many places there are. The root domain is the first, and a free place holds 0. */
size_t mono_read_domains(const struct mono_view *mono, uint64_t domains[MAX_MONO_DOMAINS]);

/* A domain has a vtable for each type that it has prepared for objects or statics. Their array
 * moves when it grows. The caller frees the result, which is NULL on failure. */
uint64_t *mono_read_vtables(const struct mono_view *mono, uint64_t domain, uint32_t *count);

/* Fills the empty `entries` with the address of each MonoJitInfo of a domain. Returns false if it
 * cannot. */
bool mono_jit_entries(const struct mono_view *mono, uint64_t domain, GArray *entries);

/* The MonoMethod of such an entry; 0 for a trampoline, and for code that was freed. */
uint64_t mono_jit_method_of(struct memory_reader *reader, uint64_t entry);

/* The first method in the root domain's table, or 0 while there is none. Returns false if the
 * table is not what the layout says. */
bool mono_jit_first_method(const struct mono_view *mono, uint64_t *method);
