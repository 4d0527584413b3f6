/* How much more memory a process can take before one of its cgroups, or its machine, runs out. */
#pragma once

#include "memory_limits.h"
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_bpf;

struct memory_room {
    uint64_t bytes;
    uint64_t limit_bytes; /* the lowest of its cgroups, or 0 */
    uint64_t used_bytes;  /* of that */
};

/* The caller owns the result. Returns NULL and sets `error` on failure. */
struct memory_bpf *memory_gauge_new(GError **error);
void memory_gauge_free(struct memory_bpf *gauge);

bool memory_gauge_read(struct memory_bpf *gauge, pid_t pid, struct memory_room *room,
                       GError **error);

/* The least that any of those groups has left, and the lowest of their limits. */
uint64_t memory_room_under(const struct memory_limits *limits, uint64_t page_bytes);
uint64_t memory_limit_under(const struct memory_limits *limits, uint64_t page_bytes);
