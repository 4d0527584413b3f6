/* What crosses between usdt.bpf.c and the recorder. */
#pragma once

#include <allocbpf/records.h>

#define RECORD_USDT RECORD_OWN
#define USDT_TYPE_BYTES 256

/* Hits that found the ring full are summed under this key, as a struct overflow_total. */
struct usdt_object {
    __u16 target, padding;
    __u32 tid;
    __u64 unread_type; /* its address, if that page was not in memory */
    char type[USDT_TYPE_BYTES];
};

/* A hit of a USDT probe. The copy is its stack. */
struct usdt_record {
    struct record_header header;
    __u64 size_bytes;
    struct stack_registers registers;
    struct usdt_object object;
};
_Static_assert(sizeof(struct usdt_record) == 336, "BPF and user space share this layout");
