#include "coreclr/entry_points.h"

#define JUMP_BYTES 6

/* A precode begins with `jmp [rip+cell]`, and a stub that counts calls has that after its count. */
uint64_t coreclr_stub_cell(struct cursor code, uint64_t address)
{
    static const uint8_t jump[] = {0xff, 0x25};
    const uint8_t *found = code.size ? memmem(code.bytes, code.size, jump, sizeof(jump)) : NULL;
    uint64_t at = found ? (uint64_t)(found - code.bytes) : code.size;

    if (at + JUMP_BYTES > code.size)
        return 0;
    return address + at + JUMP_BYTES +
           (uint64_t)(int32_t)cursor_uint_at(code, at + sizeof(jump), 4);
}
