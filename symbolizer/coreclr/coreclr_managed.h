/* CoreCLR's side of the symbolizer. */
#pragma once

#include "layout.h"
#include "managed.h"
#include "objects.h"

/* Checks the layout against the process; returns NULL and sets
 * `error` to the check that failed. The caller owns the result. */
struct managed *coreclr_managed_new(const struct coreclr_view *clr, GError **error);

/* NULL if `managed` is another runtime's. */
const struct coreclr_view *coreclr_view_of(const struct managed *managed);

/* As coreclr_objects_new, or NULL in the same case. */
struct coreclr_objects *coreclr_objects_of(const struct managed *managed);
