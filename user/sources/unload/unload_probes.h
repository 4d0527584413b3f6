/* Where a runtime frees code and types, or shuts down. */
#pragma once

#include "runtime.h"
#include "unload_records.h"

probe_finder unload_find_in_coreclr, unload_find_in_mono;
