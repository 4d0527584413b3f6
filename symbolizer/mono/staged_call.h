/* Mono turns a signal into an exception outside its handler. It returns from that into its own
 * code, on a stack that is made to look as if the interrupted instruction had called it. */
#pragma once

#include "managed.h"

/* For what seems to be a return address in a managed method. */
enum interruption mono_interruption_at(const struct process *process, uint64_t pc);

/* As managed_ops.undo_staged_call. */
void mono_undo_staged_call(struct stack_sample *frame, enum interruption interruption,
                           struct unwind_rule rule);
