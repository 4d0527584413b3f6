/* A window sees only its own thread. To hand work to another, a program nearly always allocates a
 * task, a work item, a timer or a thread, and those show that the window is not the whole story. */
#pragma once

#include <stdbool.h>

/* Whether an object of that type, as the runtime spells it, is one of those. */
bool handoff_is_type(const char *type);
