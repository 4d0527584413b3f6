/* Where a runtime begins and ends a compilation. The subject is the method, though an end may give
 * 0. */
#pragma once

#include "runtime.h"

enum {
    PROBE_JIT_BEGIN = PROBE_OWN,
    PROBE_JIT_END,
};

probe_finder jit_find_in_coreclr, jit_find_in_mono;
