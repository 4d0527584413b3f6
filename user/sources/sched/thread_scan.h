/* What threads were doing when the recording began, since some will never tell. */
#pragma once

#include "process/process.h"
#include "thread_states.h"

/* Gives `states` a first step at `time_ns` for each of the process's threads. */
void scan_threads(const struct process *process, uint64_t time_ns, struct block_points *points,
                  struct thread_states *states);
