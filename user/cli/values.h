/* The values of options, as people type them: in any letter case, and with stray spaces. Each
 * function sets `error` to a usage message that names `option`. */
#pragma once

#include "config.h"
#include "rules.h"

/* 30s, 500ms, 2m, 1h, 1.5s, 1m30s, or a bare number of seconds. */
bool parse_duration(const char *option, const char *text, uint64_t *ns, GError **error);

/* The same, or 0. */
bool parse_moment(const char *option, const char *text, uint64_t *ns, GError **error);

/* Above 0 and at most 100, with or without a percent sign. */
bool parse_percent(const char *option, const char *text, double *percent, GError **error);
bool parse_any_percent(const char *option, const char *text, double *percent, GError **error);

/* A whole number from 1 to INT_MAX. */
bool parse_positive(const char *option, const char *text, int *number, GError **error);

/* A whole number from 0, whose digits may be grouped by commas or underscores. */
bool parse_count(const char *option, const char *text, uint64_t *count, GError **error);

/* A count of bytes, or a number with K, M or G, in powers of 1024: 64K, 1.5 MiB, 2gb. */
bool parse_size(const char *option, const char *text, uint64_t *bytes, GError **error);

/* A count of windows, or a time with its unit. */
bool parse_warmup(const char *option, const char *text, struct rules *rules, GError **error);

/* `marker`, NAME or NAME:START,STOP. The caller frees the source's strings. */
bool parse_window(const char *option, const char *text, struct window_source *source,
                  GError **error);

#define MAX_CPU_HZ 10000

/* A whole number up to MAX_CPU_HZ, with or without Hz. */
bool parse_frequency(const char *option, const char *text, int *hz, GError **error);

/* PROVIDER:NAME[,size=ARG][,type=ARG][,length=ARG]. The caller frees the probe's strings, also on
 * failure. */
bool parse_usdt(const char *option, const char *text, struct usdt_probe *probe, GError **error);

/* One of `choices`, which end with NULL; gives its index. */
bool parse_choice(const char *option, const char *text, const char *const *choices, int *index,
                  GError **error);

/* `text` without a byte order mark and surrounding white space. The caller frees the result. */
char *value_trimmed(const char *text);
