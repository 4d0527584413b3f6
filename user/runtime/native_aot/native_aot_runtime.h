/* .NET programs that were compiled to native code. They are only recognised, so that the user is
 * told what is missing. */
#pragma once

#include "runtime.h"

extern const struct runtime_ops native_aot_runtime_ops;
