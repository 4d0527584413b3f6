/* Stops every thread of a process with ptrace. The tracer is a child of ours, which a timer kills a
 * second after it has last heard from us. So the hold undoes itself, even if both are suspended. */
#pragma once

#include "process/process.h"

struct thread_hold;

/* Returns once every thread has been told to stop, or the hold has failed. The caller owns the
 * result, and freeing it lets the process go on. */
struct thread_hold *thread_hold_begin(pid_t pid);
void thread_hold_free(struct thread_hold *hold);
DEFINE_AUTOPTR(ThreadHold, thread_hold)

/* Waits until all have stopped, and appends their struct thread_registers. Returns false and sets
 * `error`, to ERROR_DENIED if the process may not be traced just now. */
bool thread_hold_await(struct thread_hold *hold, GArray *threads, GError **error);

/* Gives it another second. Any thread may call this. Returns false if it has ended. */
bool thread_hold_extend(const struct thread_hold *hold);

/* Lets the process go on. Returns how long it was held, or 0 if the hold had ended before. */
uint64_t thread_hold_release(struct thread_hold *hold);
