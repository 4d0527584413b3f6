/* Waiting for what a target sends, when it may never send it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* By a signal such as SIGSTOP, and not by a tracer. */
bool process_is_stopped(pid_t pid);

/* Returns whether `fd` has become readable. It gives up at `end_ns`, and sooner if the process has
 * ceased to run, or if it is silent while a SIGINT or SIGTERM waits for us. */
bool stream_wait(int fd, pid_t pid, uint64_t end_ns);
