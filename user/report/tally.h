/* The allocations that limits are held against, and what they come to. */
#pragma once

#include "sites.h"

#define WINDOW_IDS_OF_A_SITE 10

/* What is judged at one site under one id. With a limit on each window, in one window. */
struct judged_entry {
    struct site_key key;
    const char *id; /* interned; NULL in a log without windows */
    uint64_t window;
    struct amount amount;
    bool is_at_fault; /* it is a part of what breaks a limit */
};

struct judged_site {
    struct site_row site;
    const char *window_ids[WINDOW_IDS_OF_A_SITE + 1]; /* the first, and then NULL */
    bool has_more_ids;

    /* Where it is charged. Of several lines, the first. */
    const char *method, *file;
    uint32_t line;
};

/* All the windows with one id. */
struct id_row {
    const char *id;
    uint64_t windows; /* 0 if it is not known */
    struct amount judged;
    uint64_t largest_bytes;                  /* in one of them, with a limit on that */
    uint64_t compared_bytes, baseline_bytes; /* with a baseline */
    const char *status, *reason;             /* "" without a limit */
};

struct tally {
    uint64_t windows;
    bool has_process;    /* whose allocations were recorded, in the time that the rules keep */
    bool is_past_warmup; /* a window began after it, or with no windows a process outlived it */
    bool has_all_ids;    /* also those that allocate nothing */
    bool have_mixed;     /* an object may be another window's */
    struct amount judged;
    struct amount nameless; /* it would be judged too, if names that the log lacks matched */
    bool could_break;       /* there is something to judge, but for --type and --method */
    /* The first judged object that may have handed work out of its window's reach, or NULL. */
    const char *handoff_type, *handoff_window;
    GArray *entries; /* struct judged_entry, as their windows began */
    GArray *ids;     /* struct id_row */
    GArray *sites;   /* struct judged_site, of the entries at fault, the most bytes first */
};

enum limit_status {
    LIMITS_NONE, /* none was set */
    LIMITS_PASSED,
    LIMITS_BROKEN,
    LIMITS_UNCHECKED,
};

static inline const char *limit_status_name(enum limit_status status)
{
    static const char *const names[] = {[LIMITS_NONE] = "",
                                        [LIMITS_PASSED] = "passed",
                                        [LIMITS_BROKEN] = "broken",
                                        [LIMITS_UNCHECKED] = "unchecked"};

    return names[status];
}

struct verdict {
    enum limit_status status;
    const char *text; /* a sentence, or a line for each doubt */
};
