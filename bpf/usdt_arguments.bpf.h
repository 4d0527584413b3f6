/* For programs that usdt_arm attaches. */
#pragma once

#include "probe.bpf.h"

#include <allocbpf/usdt_spec.h>

MAP(ARRAY, MAX_USDT_SPECS, __u32, struct usdt_spec) usdt_specs SEC(".maps");

/* Returns false, and leaves `value`, if the point has no such argument or it cannot be read. */
static __always_inline bool usdt_argument(void *registers, __u64 number, long *value)
{
    __u32 index = bpf_get_attach_cookie(registers) >> COOKIE_SPEC_SHIFT;
    const struct usdt_spec *spec = bpf_map_lookup_elem(&usdt_specs, &index);

    if (!spec || number >= spec->count)
        return false;
    barrier_var(number);
    if (number >= MAX_USDT_ARGUMENTS)
        return false;

    const struct usdt_operand *operand = &spec->operands[number];
    __u64 word = operand->offset + read_register(registers, operand->base) +
                 read_register(registers, operand->index) * operand->scale;
    __u64 bytes = operand->bytes, spare_bits = (64 - 8 * bytes) % 64;

    if (bytes > sizeof(word) ||
        (operand->is_load && bpf_probe_read_user(&word, bytes, (const void *)word)))
        return false;
    word <<= spare_bits;
    *value = operand->is_signed ? (long)word >> spare_bits : (long)(word >> spare_bits);
    return true;
}
