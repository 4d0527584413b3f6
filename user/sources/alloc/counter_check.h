/* The bytes that the runtime has counted, less those that the log has been told of: in all, and
 * for each thread, by its allocation context. */
#pragma once

#include "runtime.h"
#include "scale.h"

struct counter_check;

/* The caller owns the result. */
struct counter_check *counter_check_new(void);
void counter_check_free(struct counter_check *check);

/* `threads` holds struct thread_bytes. The first reading is where it starts from. */
void counter_check_note(struct counter_check *check, const GArray *threads, uint64_t total);

/* Each gives false if the figure is not known. */
bool counter_check_residual(const struct counter_check *check, struct residual *residual);
bool counter_check_residual_of(const struct counter_check *check, uint64_t context,
                               struct residual *residual);

/* Bytes were logged: for the thread with that context, or with 0 for any others. */
void counter_check_settle(struct counter_check *check, uint64_t context, double bytes);

/* After an epoch, the residual of a thread that had nothing logged for itself is anyone's. */
void counter_check_close_epoch(struct counter_check *check);
