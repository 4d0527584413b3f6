/* Limits on the parts of a recording: --max-window-bytes, and --baseline. */
#pragma once

#include "report.h"

struct budgets {
    bool are_broken;
    const char *text; /* clauses for the verdict, each after a semicolon */
};

/* Gives the tally's ids their status, marks the entries at fault, and adds the tables, listings and
 * warnings. What keeps them from passing goes to `doubts`, which owns it. */
struct budgets budgets_judge(struct report *report, GPtrArray *doubts);

/* Once it is known that the limits could not be checked. */
void budgets_withdraw(struct report *report);

/* The tally's ids, as test cases. */
extern const struct table_type ids_table;
