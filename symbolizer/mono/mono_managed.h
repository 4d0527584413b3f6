/* Mono's answers to the symbolizer's questions. */
#pragma once

#include "layout.h"
#include "managed.h"

/* Checks the layout against the live process, as far as it has started up. Returns NULL and sets
 * `error` to the check that failed. The process must outlive the result. */
struct managed *mono_managed_new(const struct mono_view *mono, GError **error);

/* As managed_ops.list_loaded, but for precompiled code. The caller keeps `listed_files`, a set of
 * strings that it frees, from one call to the next. */
bool mono_list_loaded(const struct mono_view *mono, GHashTable *listed_files,
                      struct listing *listing);

/* For what seems to be a return address in a managed method. */
enum interruption mono_interruption_at(const struct process *process, uint64_t pc);

/* As managed_ops.undo_staged_call. */
void mono_undo_staged_call(struct stack_sample *frame, enum interruption interruption,
                           struct unwind_rule rule);
