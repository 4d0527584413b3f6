/* Which patterns of --type and --method match something that a process has loaded. The names are
 * many, so they are not kept. */
#pragma once

#include "recording.h"

struct loaded;

struct loaded_match {
    uint32_t pid;
    enum filter_kind kind;
    guint pattern;
};

/* `recording` owns the result. */
struct loaded *loaded_new(const struct recording *recording);

/* Takes an EVENT_LOADED. */
void loaded_add(struct loaded *loaded, const struct event *event);

bool loaded_matches(const struct loaded *loaded, struct loaded_match match);

/* Whether the log lists any name for that process. */
bool loaded_is_listed(const struct loaded *loaded, uint32_t pid);
