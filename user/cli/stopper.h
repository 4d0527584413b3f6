/* Sees to it that a recording ends. A thread of its own takes the signals that stop one and keeps
 * its time, so neither waits for the main thread. If that is stuck, as in a write that nobody
 * reads, this ends the process, and the kernel lifts the probes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct stopper;

/* Call it from the main thread, after signals_catch and after privileges are given up, which each
 * thread does for itself. The caller owns the result. */
struct stopper *stopper_new(void);
void stopper_free(struct stopper *stopper);

/* From now on. */
void stopper_set_duration(struct stopper *stopper, uint64_t duration_ns);

/* True for good after a signal, or once the time is up. */
const atomic_bool *stopper_flag(const struct stopper *stopper);

/* Readable at each of those, until stopper_take has said how many signals there were. */
int stopper_fd(const struct stopper *stopper);
unsigned stopper_take(struct stopper *stopper);
