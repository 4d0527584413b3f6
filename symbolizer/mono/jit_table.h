/* Mono's tables of JIT code, one for each domain, searched where they are. Nothing is copied in
 * advance, so attaching costs the same however much code there is. */
#pragma once

#include "layout.h"

struct mono_jit_code {
    struct code_range range;
    uint64_t owner; /* a MonoMethod, or a MonoTrampInfo */
    bool is_trampoline, is_unloadable;
    struct unwind_rule rule; /* at the address that was asked for */
};

bool mono_jit_find(const struct mono_view *mono, uint64_t address, struct mono_jit_code *code);

/* The first method in the root domain's table, or 0 while there is none. Returns false if the
 * table is not what the layout says. */
bool mono_jit_first_method(const struct mono_view *mono, uint64_t *method);
