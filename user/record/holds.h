/* The recorder's side of the holds in bpf/hold.bpf.h. It tells waiting threads that the recorder is
 * getting on, and runs the recorder at real-time priority for as long as any of them waits: they
 * spin, and would otherwise keep it off their cores. All calls come from the recorder's thread. */
#pragma once

#include "uprobes.h"

struct holds;

/* A hold times out after `patience_ns` without progress. The caller owns the result. Returns NULL
 * and sets `error` on failure. */
struct holds *holds_new(const struct uprobes *uprobes, uint64_t patience_ns, GError **error);
void holds_free(struct holds *holds);

/* Readable when a thread has begun to wait. */
int holds_ready_fd(const struct holds *holds);

/* Around each batch of records. After one that was all there is, nobody waits. */
void holds_begin_batch(struct holds *holds);
void holds_end_batch(struct holds *holds, bool is_drained);
