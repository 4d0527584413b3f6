/* The methods that CoreCLR has prepared to run, and the types that it has loaded. */
#pragma once

#include "layout.h"
#include "listing.h"

/* As managed_ops.list_loaded. The caller keeps `lasting_modules`, an array of uint64_t, from one
 * call to the next. */
bool coreclr_list_loaded(const struct coreclr_view *clr, GArray *lasting_modules,
                         struct listing *listing);
