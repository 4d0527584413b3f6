/* Where the arguments are at one point of a USDT probe, as BPF programs read it. */
#pragma once

#include <allocbpf/probe.h>

#define MAX_USDT_ARGUMENTS 12
#define MAX_USDT_SPECS 256

/* A point's cookie has its spec's index in the high half. */
#define COOKIE_SPEC_SHIFT 32

#define NO_ARGUMENT (-1)

/* Which of a USDT probe's arguments to take, counted from 0. */
struct usdt_arguments {
    __s32 size, type;
    __s32 type_length; /* for a type that does not end in a NUL */
};

/* `base + index * scale + offset`, or what is at that address. */
struct usdt_operand {
    __s64 offset;
    __u8 base, index; /* enum cpu_register */
    __u8 scale, is_load;
    __u8 bytes, is_signed;
    __u16 padding;
};

struct usdt_spec {
    __u32 is_used, count;
    struct usdt_operand operands[MAX_USDT_ARGUMENTS];
};
_Static_assert(sizeof(struct usdt_spec) == 200, "BPF and user space share this layout");
