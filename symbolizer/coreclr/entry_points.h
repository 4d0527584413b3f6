/* Where calls of a method arrive, as the runtime compiles it again and again. */
#pragma once

#include "layout.h"
#include "lines/il_map.h"

struct coreclr_entry {
    const struct coreclr_view *clr;
    uint64_t type;
    uint32_t token;
    bool is_virtual; /* in a class */
    uint64_t slot;   /* that leads to its code, once it has been called */
    uint64_t code;   /* before that, its precompiled code. 0 if it has none */
};

/* `clr` must outlive the result, and `type` declares the method. Before .NET 10, only a class's
 * virtual methods are found. */
struct coreclr_entry coreclr_entry_of(const struct coreclr_view *clr, uint64_t type,
                                      struct il_code method, bool is_virtual);

/* Returns whether its code has changed. */
bool coreclr_entry_update(struct coreclr_entry *entry);

/* Where its present code tests for an object of `type`, so as to call one of that one's methods
 * directly or to inline it. `callees` names all that it calls, and only the last may be void. Each
 * gets an address, or 0. */
void coreclr_entry_find_guards(const struct coreclr_entry *entry, uint64_t type,
                               const char *const *callees, size_t count, uint64_t *guards);

/* Where that code keeps `this`, from FP. 0 if that is not known. */
int32_t coreclr_entry_find_this(const struct coreclr_entry *entry);

/* Each CPU's folder has the rest. */

#define MAX_STUB_BYTES 32
#define MAX_PROLOGUE_BYTES 256

/* The word through which the stub at `address` jumps on, or 0. */
uint64_t coreclr_stub_cell(struct cursor code, uint64_t address);

/* The offset of the next test for that type from the cursor on, or the code's size. */
size_t coreclr_next_guard(struct cursor code, uint64_t type);

int32_t coreclr_home_of_this(struct cursor prologue);
