/* The bytes that the runtime has counted, less those that the log has been told of: in all, and
 * for each thread, by its allocation context. */
#pragma once

#include "runtime.h"
#include "scale.h"

struct ledger;

/* The caller owns the result. */
struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* `threads` holds struct thread_bytes. The first reading is where the ledger starts from. */
void ledger_note(struct ledger *ledger, const GArray *threads, uint64_t total);

/* Each gives false if the figure is not known. */
bool ledger_owed(const struct ledger *ledger, struct debt *debt);
bool ledger_owed_by(const struct ledger *ledger, uint64_t context, struct debt *debt);

/* Bytes were logged: for the thread with that context, or with 0 for any others. */
void ledger_pay(struct ledger *ledger, uint64_t context, double bytes);

/* After a round of payments, what is owed by threads that made none of their own is anyone's. */
void ledger_close_round(struct ledger *ledger);
