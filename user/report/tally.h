/* The allocations that limits are held against, and what they come to. */
#pragma once

#include "sites.h"

#define WINDOW_IDS_OF_A_SITE 10

struct judged_site {
    struct site_row site;
    const char *window_ids[WINDOW_IDS_OF_A_SITE + 1]; /* the first, and then NULL */
    bool has_more_ids;

    /* Where it is charged, once there is a verdict. Of several lines, the first. */
    const char *method, *file;
    uint32_t line;
};

struct tally {
    uint64_t windows;
    bool has_process;    /* whose allocations were recorded, in the time that the rules keep */
    bool is_past_warmup; /* a window began after it, or with no windows a process outlived it */
    struct amount judged;
    struct amount nameless; /* it would be judged too, if names that the log lacks matched */
    bool could_break;       /* there is something to judge, but for --type and --method */
    /* The first judged object that may have handed work to another thread, or NULL. */
    const char *handoff_type, *handoff_window;
    GArray *sites; /* struct judged_site, the most bytes first */
};

enum limit_status {
    LIMITS_NONE, /* none was set */
    LIMITS_PASSED,
    LIMITS_BROKEN,
    LIMITS_UNCHECKED,
};

struct verdict {
    enum limit_status status;
    const char *text; /* a sentence, or a line for each doubt */
};
