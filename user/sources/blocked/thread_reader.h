/* Reads the state and registers of each thread of a process, without stopping any. */
#pragma once

#include "blocked_records.h"

#include <glib.h>
#include <stdbool.h>

struct blocked_bpf;
struct bpf_link;

/* The caller destroys the result. Returns NULL and sets `error` on failure. */
struct bpf_link *thread_reader_new(const struct blocked_bpf *program, pid_t pid, GError **error);

/* Sets `readings` to a struct thread_reading for each thread, by their ids. Some are missing if a
 * thread ends meanwhile. */
void thread_reader_read(const struct bpf_link *reader, GArray *readings);

/* Whether the thread is in the same sleep in the `later` readings. */
bool thread_has_slept_on(const struct thread_reading *reading, GArray *later);

static inline bool is_same_sleep(const struct thread_reading *a, const struct thread_reading *b)
{
    return a->is_asleep && b->is_asleep && a->switches == b->switches &&
           a->registers.sp == b->registers.sp && a->registers.pc == b->registers.pc;
}
