/* What /debug/pprof and the page are made from. Any thread may call these, and those that give a
 * result wait for the recording to have got that far. */
#pragma once

#include "replay.h"
#include "settings.h"

/* One of Go's. */
struct profile_kind {
    const char *name;
    const char *metrics[3];   /* their sample types, up to NULL */
    const char *shown;        /* the first that is recorded of this and those */
    unsigned default_seconds; /* 0: since the recording began */
};

/* NULL if there is none. */
const struct profile_kind *profile_kind_named(const char *name);

/* `wish` asks the recording for a piece. The result lasts as long as the process. */
struct profiles *profiles_new(const struct settings *settings, void (*wish)(void));

/* Takes over `results`, which are those of `piece`. */
void profiles_add(struct profiles *profiles, GBytes *piece, struct results *results,
                  uint64_t end_ns);

/* Both return NULL and set `error`: to ERROR_USAGE for what is not recorded. A `pid` of 0 stands
 * for every process. The caller owns the results. */
GBytes *profiles_pprof(struct profiles *profiles, const struct profile_kind *kind, uint32_t pid,
                       unsigned seconds, GError **error);
GBytes *profiles_page(struct profiles *profiles, GError **error);
