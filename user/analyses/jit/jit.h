/* --jit: compile time by method. */
#pragma once

#include "table.h"

extern const struct table_type jit_table; /* struct method_row */
