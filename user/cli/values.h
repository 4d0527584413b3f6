/* The values of options, as people type them: in any letter case, and with stray spaces. Each
 * function sets `error` to a usage message that names `option`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* 30s, 500ms, 2m, 1h, 1.5s, 1m30s, or a bare number of seconds. */
bool parse_duration(const char *option, const char *text, uint64_t *ns, GError **error);

/* Above 0 and at most 100, with or without a percent sign. */
bool parse_percent(const char *option, const char *text, double *percent, GError **error);

/* A whole number from 1 to INT_MAX. */
bool parse_positive(const char *option, const char *text, int *number, GError **error);

/* One of `choices`, which end with NULL; gives its index. */
bool parse_choice(const char *option, const char *text, const char *const *choices, int *index,
                  GError **error);

/* `text` without a byte order mark and surrounding white space. The caller frees the result. */
char *value_trimmed(const char *text);
