/* A core dump to the events of a recording that has taken one snapshot. */
#pragma once

#include "catalog.h"
#include "process/core_file.h"

struct core_options {
    const char *sysroot; /* or NULL */
    bool shows_strings;
};

/* Returns false and sets `error` if it has no heap that can be read rightly. */
bool core_read(const char *path, const struct core_options *options, struct catalog *catalog,
               struct event_sink sink, GError **error);
