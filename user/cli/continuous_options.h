/* The options of a recording that is left on: their values, and what they need of each other. */
#pragma once

#include "option_setters.h"

option_setter set_quota, add_trigger, set_listen_address, set_push_url, add_label;

/* Once all have been read, and before modes imply others. */
void continuous_options_imply(struct options *options);
bool continuous_options_check(const struct options *options, GError **error);
