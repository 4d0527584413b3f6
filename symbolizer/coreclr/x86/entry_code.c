#include "coreclr/entry_points.h"

#define JUMP_BYTES 6
#define MOVE_BYTES 10
#define REX_W 0x48
#define MOVE_IMMEDIATE 0xb8
#define COMPARE_MEMORY 0x39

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

/* `mov reg, type`, and then `cmp [object], reg`. */
size_t coreclr_next_guard(struct cursor code, uint64_t type)
{
    for (size_t at = code.at; at + MOVE_BYTES + 2 <= code.size; at++) {
        const uint8_t *bytes = code.bytes + at;

        if ((bytes[0] & 0xfe) == REX_W && (bytes[1] & 0xf8) == MOVE_IMMEDIATE &&
            cursor_uint_at(code, at + 2, sizeof(type)) == type &&
            (bytes[MOVE_BYTES] & 0xf8) == REX_W && bytes[MOVE_BYTES + 1] == COMPARE_MEMORY)
            return at;
    }
    return code.size;
}

/* `mov [rbp+offset], rdi`, with an offset of one byte or four. */
int32_t coreclr_home_of_this(struct cursor prologue)
{
    for (size_t at = 0; at + 3 + sizeof(int32_t) <= prologue.size; at++) {
        uint64_t start = cursor_uint_at(prologue, at, 3);

        if (start == 0x7d8948)
            return (int8_t)cursor_uint_at(prologue, at + 3, 1);
        if (start == 0xbd8948)
            return (int32_t)cursor_uint_at(prologue, at + 3, 4);
    }
    return 0;
}
