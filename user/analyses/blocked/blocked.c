#include "analysis.h"

static void tabulate(void *state G_GNUC_UNUSED, struct report *report G_GNUC_UNUSED)
{
}

const struct analysis blocked_analysis = {.modes = MODE_REQUESTS, .tabulate = tabulate};
