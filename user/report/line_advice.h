/* Why the user's code has no lines, or was not found. */
#pragma once

#include "report.h"

/* After the analyses have charged their samples. */
void line_advice_add(struct report *report);
