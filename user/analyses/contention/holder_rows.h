/* What the holders of locks were doing. Each lock's rows add up to the waits for it. */
#pragma once

#include "breakdown.h"
#include "lock_names.h"

struct holder_row {
    struct site_row site;     /* its type is the lock's title */
    const char *name, *label; /* the lock's */
    const char *activity, *phrase;
    const char *method, *file; /* the innermost frame of the user's */
    uint32_t line;
    const char *doing; /* for people: the phrase, and where */
};

/* `held` is a set of struct lock_cell, and `locks` are from lock_names_new. The report owns
 * the result. */
GArray *holder_rows_new(struct report *report, GHashTable *held, const GArray *locks);

/* Makes one of the rows that read the same, and puts the heaviest first. */
void holder_rows_join(const struct report *report, GArray *rows);

/* The same rows, joined by their lines whatever their stacks. The report owns the result. */
GArray *holder_rows_by_line(const struct report *report, const GArray *rows);

/* `held` and `locks` are as for holder_rows_new. */
void holders_break_down(struct report *report, const struct facts *facts, GHashTable *held,
                        const GArray *locks);
