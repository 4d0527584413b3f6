/* For JSON that is too large to build whole: its small values are written one by one. */
#pragma once

#include <jansson.h>

/* Writes `value`, and frees it. No `<` is left, so it is safe inside HTML too. */
void json_put(FILE *file, json_t *value);
