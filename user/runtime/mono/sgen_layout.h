/* How SGen lays out its heap, from 6.8 to 6.12. */
#pragma once

#include "process/process.h"

/* In an object's first word. With the first, the rest of it is the new address. */
#define FORWARDED 1
#define PINNED 2
#define TAG_MASK UINT64_C(7)

/* Old objects lie in blocks, whose header has their size, and a mark for each 8 bytes. */
#define BLOCK_BYTES (16U << 10)
#define BLOCK_MARKS 40
#define BLOCK_MARK_BYTES (BLOCK_BYTES / 8 / 8)

/* A large object's mark is the low bit of its size, which stands before it. */
#define LARGE_SIZE_BEFORE 16

/* An array list has buckets, each twice as large as the one before. */
#define ARRAY_LIST_CAPACITY 256

/* Its entries, in an array of uint64_t that the caller owns. */
GArray *sgen_read_array_list(struct memory_reader *reader, uint64_t list);

/* The tables of roots. */
#define ROOT_TABLES 3

struct hash_table {
    uint64_t settings[4], buckets;
    uint32_t bucket_count, entry_count;
};
