/* A recording takes its signals from descriptors. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Blocks them all, and returns a signalfd for SIGCHLD and SIGUSR1, and if asked for SIGTSTP. Call
 * it before any thread exists, so that all of them inherit the mask. */
int signals_catch(bool with_suspension, sigset_t *original_mask);

/* A signalfd for those that stop a recording. */
int signals_open_stops(void);

/* Does what SIGTSTP would have done. */
void signals_suspend(void);
