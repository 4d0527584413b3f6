/* The options of Mono's old logging profiler, as another spelling of ours. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends to `words`, which frees them, what `text`, logging:OPTION,..., stands for. Sets `remark`
 * to a constant text if the user should know something. */
bool logging_options_translate(const char *text, GPtrArray *words, const char **remark,
                               GError **error);
