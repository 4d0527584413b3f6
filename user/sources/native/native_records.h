/* What crosses between native.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define RECORD_BLOCK RECORD_OWN
#define RECORD_FREE (RECORD_OWN + 1)

/* glibc has a block's size before it, with flags in the low bits. */
#define CHUNK_HEADER_BYTES 16
#define CHUNK_FOLLOWS_USED 1ULL
#define CHUNK_IS_MAPPED 2ULL
#define CHUNK_FLAGS 7ULL

enum native_role {
    PROBE_BLOCK = PROBE_OWN, /* malloc or its like returns the subject */
    PROBE_FREE,              /* the subject is about to be freed */
    PROBE_MAPPING,           /* the subject has been mapped, perhaps for one large block */
};

/* The copy is its stack. A free has only the address. */
struct block_record {
    struct record_header header;
    __u64 address, bytes;
    __u32 interval, is_mapped;
    struct stack_registers registers;
};
