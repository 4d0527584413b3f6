/* The static fields of CoreCLR's loaded types that hold references. Those of collectible types are
 * left out, since their loader holds them. */
#pragma once

#include "layout.h"

#define NOT_DYNAMIC UINT64_MAX

struct coreclr_static_field {
    uint64_t type;
    uint32_t row, offset;
    bool is_per_thread;
    uint64_t base; /* that `offset` counts from, unless it is per thread; it does not move */

    /* Where a thread has its own. From .NET 9 on that is one index. On 8 it is that of the module,
     * and within that NOT_DYNAMIC or that of the type. */
    uint64_t thread_index, type_index;
};

/* Appends the Module of each assembly of that AppDomain, as uint64_t. */
void coreclr_list_modules(const struct coreclr_view *clr, uint64_t domain, GArray *modules);

/* Whether the metadata that is read for it has as many types and methods as it has loaded. */
bool coreclr_module_matches(const struct coreclr_view *clr, uint64_t module);

/* Appends a struct coreclr_static_field for each of a module's. */
void coreclr_list_statics(const struct coreclr_view *clr, uint64_t module, GArray *fields);

/* "Shop.Feed.Changed". The caller frees the result. */
char *coreclr_static_name(const struct coreclr_view *clr, const struct coreclr_static_field *field);

/* The `base` of a type that is not generic and belongs to `module`, or 0. */
uint64_t coreclr_statics_base(const struct coreclr_view *clr, uint64_t type, uint64_t module);

/* On .NET 8: what a table of dynamic statics has at that index. */
uint64_t coreclr_dynamic_statics(struct memory_reader *reader, uint64_t table, uint64_t index);

/* The address of the handle to a collectible type's loader, or else 0. */
uint64_t coreclr_loader_handle(const struct coreclr_view *clr, uint64_t type);
