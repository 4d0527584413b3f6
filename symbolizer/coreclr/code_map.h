/* From an address to its method, through the runtime's map of JIT heaps and ReadyToRun images. The
 * process does not stop for us, so every count and loop is bounded. */
#pragma once

#include "layout.h"
#include "listing.h"

struct coreclr_code {
    uint64_t method; /* its MethodDesc; 0 for a stub, and for precompiled code that has not run */
    struct code_info info; /* with no name yet */
};

/* Returns false if the runtime has no code at `address`, or its map cannot be read now. */
bool coreclr_find_code(const struct coreclr_view *clr, uint64_t address, bool is_return,
                       struct coreclr_code *code);

/* One body of code: compiled, or precompiled and prepared to run. */
struct coreclr_method {
    uint64_t start;
    uint64_t handle; /* its MethodDesc; 0 for a stub */
    bool is_collectible;
};

/* Appends each one that `listing` is not done with, at least once. `clr` must have a cache. Returns
 * false if some may be missing. */
bool coreclr_gather_methods(const struct coreclr_view *clr, const struct listing *listing,
                            GArray *methods);

/* Appends the Module of each precompiled image that is never unloaded, as uint64_t. */
void coreclr_gather_modules(const struct coreclr_view *clr, GArray *modules);

/* Where a MethodDef's precompiled code begins, whether or not it has run, in a module that is
 * loaded at `base`. 0 if it has none, or it is in a composite image. */
uint64_t coreclr_precompiled_entry(const struct coreclr_view *clr, uint64_t module, uint64_t base,
                                   uint32_t token);

/* Whether the map's sections, if it has any yet, are what the layout says. */
bool coreclr_code_map_makes_sense(const struct coreclr_view *clr);
