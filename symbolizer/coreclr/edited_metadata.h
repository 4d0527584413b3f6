/* The metadata that the runtime keeps in tables that it can add to: that of an emitted module, and
 * that of one that hot reload has changed. It is read in place, while the runtime goes on adding.
 * The caller frees the result, which is NULL if there is no such row. */
#pragma once

#include "layout.h"

/* The finished name of a method, or with a `method_row` of 0 as metadata_type_name. */
char *edited_metadata_name(const struct coreclr_view *clr, uint64_t module, uint32_t type_row,
                           uint32_t method_row);
