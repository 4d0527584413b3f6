/* Where calls of a virtual method arrive, as the runtime compiles it again and again. */
#pragma once

#include "layout.h"
#include "managed.h"

struct coreclr_entry {
    const struct coreclr_view *clr;
    uint64_t type;
    uint32_t token;
    uint64_t slot; /* in the type's table, once it has been called */
    uint64_t code; /* before that, its precompiled code. 0 if it has none */
};

/* `managed` is a CoreCLR's, and `type` declares the method. */
struct coreclr_entry coreclr_entry_of(const struct managed *managed, uint64_t type,
                                      struct il_code method);

/* Returns whether its code has changed. */
bool coreclr_entry_update(struct coreclr_entry *entry);

#define MAX_STUB_BYTES 32

/* The word through which the stub at `address` jumps on, or 0. Each CPU's folder has this. */
uint64_t coreclr_stub_cell(struct cursor code, uint64_t address);
