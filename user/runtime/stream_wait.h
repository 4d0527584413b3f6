/* Waiting for what a target sends, when it may never send it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* By a signal such as SIGSTOP, and not by a tracer. */
bool process_is_stopped(pid_t pid);

/* Returns whether `fd` has become readable. It gives up at `end_ns`, and sooner if the process has
 * ceased to run, or once `is_stopping` is set. That may be NULL. */
bool stream_wait(int fd, pid_t pid, uint64_t end_ns, const atomic_bool *is_stopping);
