/* What the table of options says of one option. */
#pragma once

#include "options.h"

/* The headings of --help, in their order there. */
enum option_group {
    GROUP_TARGET,
    GROUP_MODES,
    GROUP_RECORDING,
    GROUP_CONTINUOUS,
    GROUP_FILTERS,
    GROUP_LIMITS,
    GROUP_REPORT,
    GROUP_OTHER,
    GROUP_COUNT,
};

/* An option that is being applied. */
struct setting {
    struct options *options;
    const struct option_row *row;
    const char *option; /* as it was typed, for messages */
    const char *value;  /* trimmed; "" for a flag */
    void *place;        /* the row's member of `options` */
};

struct option_row {
    enum option_group group;
    unsigned commands; /* a bit for each enum command that takes it */
    char letter;       /* or 0 */
    const char *name;
    const char *value; /* what --help calls it; NULL for a flag */
    const char *help;

    /* The rest may be left out. */
    bool (*set)(const struct setting *setting, GError **error);
    size_t place;   /* an offset in struct options */
    mode_set modes; /* that it turns on */
    const char *alias;
    bool is_once;

    /* Adds the values that it takes. */
    void (*list_choices)(enum command command, GStrvBuilder *choices);
};

static inline bool option_is_for(const struct option_row *row, enum command command)
{
    return row->commands & 1U << command;
}

/* None for an option that takes any value. The caller frees the result. */
static inline char **option_choices(const struct option_row *row, enum command command)
{
    g_autoptr(GStrvBuilder) choices = g_strv_builder_new();

    if (row->list_choices)
        row->list_choices(command, choices);
    return g_strv_builder_end(choices);
}
