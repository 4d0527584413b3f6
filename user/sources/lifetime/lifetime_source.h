/* For the sources that see new objects. */
#pragma once

#include "object_tracker.h"
#include "source.h"

/* Whom to tell of them. NULL if lifetimes are not being recorded. */
struct object_tracker *lifetime_tracker(const struct source_state *peer);
