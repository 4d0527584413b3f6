/* The records about the heap: its size, moves, snapshots and roots. */
#pragma once

#include "log_records.h"

struct root_region {
    uint64_t start, size, key;
    uint8_t source; /* enum mlpd_root_source */
    const char *name;
};

/* The caller owns the result. */
struct log_heap *log_heap_new(void);
void log_heap_free(struct log_heap *heap);

void log_heap_add_region(struct log_heap *heap, const struct root_region *region);

/* Mono lists a collection's roots before it is known whether a snapshot follows. */
void log_heap_forget_roots(struct log_heap *heap);

/* Returns false if the record is none of these. */
bool log_heap_read(struct log_decoder *decoder, struct log_buffer *buffer, uint8_t record);
