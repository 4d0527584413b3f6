/* Mono with the SGen collector, as an executable or as libmonosgen. */
#pragma once

#include "runtime.h"

extern const struct runtime_ops mono_runtime_ops;
