/* .NET's runtime. See docs/dotnet.md. */
#pragma once

#include "runtime.h"

extern const struct runtime_ops coreclr_runtime_ops;
