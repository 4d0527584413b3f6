/* What allocbpf needs of a kernel, and whether this one has it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct kernel_need {
    const char *name;
    bool (*is_met)(void); /* also where we lack the privileges to tell */
    const char *fact;     /* if it is met */
    const char *lack, *cure;
    bool is_for_uprobes; /* CPU samples do without */
};

/* The most basic first, and then one without a name. */
extern const struct kernel_need kernel_needs[];

/* Sets `error` to the first lack and its cure. */
bool kernel_check(bool with_uprobes, GError **error);
