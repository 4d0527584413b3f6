/* What other sources ask of the one that samples allocations. */
#pragma once

#include "source.h"

/* As pacer_unspent, for the same target as `peer`. It is valid until that is disarmed. NULL if
 * allocations are not sampled. */
const _Atomic double *alloc_unspent(const struct source_state *peer);
