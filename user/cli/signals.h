/* A recording takes its signals from a descriptor, in its main loop. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns a signalfd for SIGCHLD and SIGUSR1, for those that stop a recording, and if asked for
 * SIGTSTP. Call it before any thread exists, so that all of them inherit the mask. */
int signals_catch(bool with_suspension, sigset_t *original_mask);

/* Does what SIGTSTP would have done. */
void signals_suspend(void);
