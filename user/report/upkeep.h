/* What the runtime allocates for its own needs, in whichever window happens to be first. */
#pragma once

#include "site_key.h"

bool is_runtime_upkeep(const struct recording *recording, struct site_key key);
