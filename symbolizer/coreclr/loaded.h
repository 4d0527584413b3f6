/* The methods that CoreCLR has prepared to run, and the types that it has loaded. */
#pragma once

#include "layout.h"
#include "listing.h"

/* Appends the entries of one of a Module's maps, as uint64_t. Returns false if some are missing. */
bool coreclr_read_lookup_map(const struct coreclr_view *clr, uint64_t map, GArray *handles);

/* The same for its table of arrays and generic types. */
bool coreclr_read_type_table(const struct coreclr_view *clr, uint64_t module, GArray *types);

/* As managed_ops.list_loaded. The caller keeps `lasting_modules`, an array of uint64_t, from one
 * call to the next. */
bool coreclr_list_loaded(const struct coreclr_view *clr, GArray *lasting_modules,
                         struct listing *listing);

/* Appends the Module of each method that has code and is never unloaded, many of them often. */
void coreclr_modules_with_code(const struct coreclr_view *clr, GArray *modules);
