/* Options that are each fine, but not together. */
#pragma once

#include "options.h"

bool options_check(const struct options *options, GError **error);
