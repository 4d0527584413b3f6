/* Every way to produce events from a live process. Each has a folder, and a row in sources.c. */
#pragma once

#include "source_ops.h"

extern const struct source_ops *const all_sources[];
