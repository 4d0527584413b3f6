/* What tells a process from others that had its PID, and its program from those that it ran before.
 * Every source gets the same answer for the same process. */
#pragma once

#include <allocbpf/event.h>
#include <sys/types.h>

/* All zeros if it has ended. */
struct process_identity process_identity_of(pid_t pid);

/* From what proc_start_ticks and proc_stack_start would have said. */
struct process_identity process_identity_from(uint64_t start_ticks, uint64_t stack_start);
