/* A dynamic method's IL is gone once it is compiled, but the managed objects that built it still
 * list what that referred to. */
#pragma once

#include "layout.h"
#include "objects.h"

/* As managed_ops.list_callees. A GC that moves those objects meanwhile makes some go missing. */
void coreclr_list_callees(const struct coreclr_view *clr, struct coreclr_objects *objects,
                          uint64_t method, GArray *handles);
