/* Holds the bytes that the probes of exact mode have seen against the runtime's own count, so that
 * an allocation that no probe sees cannot pass a limit unnoticed. */
#pragma once

#include "exact_context.h"

struct coverage_check;

/* Call it once the probes are armed. The caller owns the result, and frees it with g_free. */
struct coverage_check *coverage_check_new(const struct exact_context *exact);

void coverage_check_note_gc(struct coverage_check *check, const struct gc_record *record);

/* The size of an object at a watchpoint's site that BPF did not know. */
void coverage_check_note_bump(struct coverage_check *check, uint64_t size_bytes);

/* Takes a reading, which needs the probes armed and the runtime alive. */
void coverage_check_read(struct coverage_check *check);

/* Warns of a gap if the runtime counted more than was seen. */
void coverage_check_conclude(const struct coverage_check *check);
