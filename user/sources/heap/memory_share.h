/* Snapshots that run at once each see the same free memory. So the first on the machine may take a
 * half of it, the second a quarter, and so on, whichever allocbpf takes them. */
#pragma once

#include <stdint.h>

struct memory_share;

/* Takes the largest share that is free, among the first `ranks`. The caller owns the result, which
 * is NULL if there is none. */
struct memory_share *memory_share_take(unsigned ranks);
void memory_share_free(struct memory_share *share);

uint64_t memory_share_of(const struct memory_share *share, uint64_t room_bytes);
