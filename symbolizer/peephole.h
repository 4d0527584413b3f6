/* Many small reads of a process's memory, mostly in rising order, for few system calls. What it
 * holds goes stale, so it is for a process that stands still. */
#pragma once

#include "process.h"

#define PEEPHOLE_BYTES (32U << 10)

struct peephole {
    const struct process *process;
    uint64_t address, size;
    uint8_t bytes[PEEPHOLE_BYTES];
};

void peephole_init(struct peephole *peephole, const struct process *process);

/* Reads that range ahead of time, unless it has it. */
void peephole_cover(struct peephole *peephole, uint64_t address, size_t size);

/* As process_uint. */
uint64_t peephole_uint(struct peephole *peephole, uint64_t address, size_t size);
