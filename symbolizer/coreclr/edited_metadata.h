/* The metadata that the runtime keeps in tables that it can add to: that of an emitted module, and
 * that of one that hot reload has changed. It is read in place, while the runtime goes on adding.
 * The caller frees each result, which is NULL if there is no such row. */
#pragma once

#include "layout.h"

/* As metadata_type_name. */
char *edited_metadata_type_name(const struct coreclr_view *clr, uint64_t module, uint32_t row);

/* The finished name of a row of the MethodDef table. */
char *edited_metadata_method_name(const struct coreclr_view *clr, uint64_t module,
                                  uint32_t type_row, uint32_t method_row);
