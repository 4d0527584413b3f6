/* What each option sets. options.c has how they are spelled. */
#pragma once

#include "options.h"

/* A short option's key is its letter. */
enum option_key {
    OPTION_ALLOC = 256,
    OPTION_EXACT,
    OPTION_WINDOW,
    OPTION_STAT,
    OPTION_GC,
    OPTION_LIFETIME,
    OPTION_JIT,
    OPTION_EXCEPTIONS,
    OPTION_HEAP_SNAPSHOT,
    OPTION_GC_DUMPS,
    OPTION_GC_COMMANDS,
    OPTION_CONTENTION,
    OPTION_TIMELINE,
    OPTION_CALLS,
    OPTION_RING_SIZE,
    OPTION_WRITE_BUFFER,
    OPTION_PROFILE,
    OPTION_USDT,
    OPTION_OVERHEAD,
    OPTION_SYMBOLS,
    OPTION_EVERY,
    OPTION_KEEP,
    OPTION_FAIL_ON_ALLOC, /* from here on they are for report too */
    OPTION_MAX_BYTES,
    OPTION_MAX_OBJECTS,
    OPTION_WARMUP,
    OPTION_IGNORE, /* and for diff */
    OPTION_METRIC,
    OPTION_TABLE,
    OPTION_TOP,
    OPTION_FROM, /* and no longer for recording */
    OPTION_TO,
    OPTION_FILTER, /* plus an enum filter */
};

/* `option` is as it was typed, for messages. `argument` is NULL for a flag. */
bool options_set(struct options *options, int key, const char *option, const char *argument,
                 GError **error);
