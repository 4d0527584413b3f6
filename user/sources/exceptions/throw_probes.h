/* Where a runtime throws. The subject is the exception, or 0. */
#pragma once

#include "runtime.h"

probe_finder throw_find_in_coreclr, throw_find_in_mono;
