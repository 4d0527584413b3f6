/* What each lock is called: its type, and the place where threads waited for it longest. Names come
 * from all of the waits, so no filter changes them. */
#pragma once

#include "report.h"

/* The waits or the holding at one site. */
struct lock_cell {
    struct site_key key; /* its detail is from lock_detail */
    struct amount amount;
    uint64_t longest_ns;
    bool is_no_monitor;
};

#define ACTIVITY_BITS 4
#define ALL_WAITS ((1U << ACTIVITY_BITS) - 1) /* in place of an activity, among holders' facts */

static inline uint64_t lock_detail(uint64_t lock, enum holder_activity activity)
{
    return lock << ACTIVITY_BITS | activity;
}

struct named_lock {
    uint32_t pid;
    uint64_t id;
    const char *type;
    const char *method, *file; /* "" if it stands for all of its type, whose places differ */
    uint32_t line, type_id;
    uint64_t wait_ns, place_ns; /* in all, and at that place */
    bool is_no_monitor;

    /* Lesser twins share these. */
    const char *name;  /* for scripts: "Shop.Cart #3" */
    const char *title; /* the same in every run: "Shop.Cart in Shop.Till.Pay" */
    const char *label; /* for people: that, its line, and a number if it has twins */
};

/* A struct named_lock for each lock that `waits`, a set of struct lock_cell, has. The report owns
 * the result. */
GArray *lock_names_new(struct report *report, GHashTable *waits);

/* NULL if nobody waited for it. */
const struct named_lock *lock_names_find(const GArray *locks, const struct report *report,
                                         struct site_key key);
