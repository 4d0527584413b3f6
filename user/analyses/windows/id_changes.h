/* Window ids in a diff. */
#pragma once

#include "report.h"

/* Makes the tally's ids comparable, and the report's load. */
void id_changes_offer(struct report *report);
