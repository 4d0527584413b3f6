/* Many small reads of a process's memory, mostly in rising order, for few system calls. What it
 * holds goes stale, so it is for a process that stands still. */
#pragma once

#include "process.h"

#define CACHED_READER_BYTES (32U << 10)

struct cached_reader {
    const struct memory *memory;
    uint64_t address, size;
    bool failed;
    uint8_t bytes[CACHED_READER_BYTES];
};

void cached_reader_init(struct cached_reader *reader, const struct process *process);

/* Reads that range ahead of time, unless it has it. */
void cached_reader_cover(struct cached_reader *reader, uint64_t address, size_t size);

/* A number of up to 8 bytes. If it is absent, gives 0 and sets `failed`. */
uint64_t cached_reader_uint(struct cached_reader *reader, uint64_t address, size_t size);
