/* What a few bytes of code say, without decoding them. A disassembler is slow over a whole file,
 * and stops at instructions that it does not know. */
#include "arch/program.h"
#include "x86.h"

enum byte {
    SUB_REGISTER = 0x29,
    SUB = 0x2b,
    CMP_REGISTER = 0x39,
    REX = 0x40,
    REX_B = 0x41,
    REX_W = 0x48,
    PUSH_RBP = 0x55,
    POP = 0x58,
    POP_RBP = 0x5d,
    CMP = 0x83,
    MOV = 0x8b,
    LEA = 0x8d,
    RET = 0xc3,
    CALL = 0xe8,
    JMP = 0xe9,
    UNARY = 0xf7,
    INDIRECT = 0xff, /* also inc */
};

/* In the byte after an opcode. */
#define REGISTER_MASK 7
#define RIP_RELATIVE 0x05
#define WITH_DISPLACEMENT 0x80
#define TWO_REGISTERS 0xc0
#define OPERATION_MASK 0x38
#define OPERATION_CALL 0x10
#define OPERATION_JMP 0x20
#define OPERATION_DIV 0x30 /* and then IDIV */
#define JMP_THROUGH_GLOBAL 0x25
#define MOV_RBP_RSP 0xe58948
#define DISPLACED_BYTES 6 /* an opcode, that byte and a displacement */
#define MAX_BYTES_TO_COMPARISON 12

/* A jump through a table within the function has no REX.W: compilers keep that for tail calls. */
static bool leaves(struct cursor code, uint64_t address, struct code_range function)
{
    uint64_t first = cursor_uint(&code, 1), rex = (first & 0xf0) == REX ? first : 0;
    uint64_t opcode = rex ? cursor_uint(&code, 1) : first;

    if (opcode == JMP) {
        int32_t distance = (int32_t)cursor_uint(&code, 4);

        return function.size && address + code.at + distance - function.start >= function.size;
    }
    if (opcode != INDIRECT)
        return opcode == RET;

    uint64_t operand = cursor_uint(&code, 1);

    return operand == JMP_THROUGH_GLOBAL ||
           ((operand & OPERATION_MASK) == OPERATION_JMP && rex >= REX_W);
}

struct unwind_rule unwind_epilogue_rule(struct cursor code, uint64_t address,
                                        struct code_range function)
{
    int64_t popped = 0, bp_at = -1;

    for (;; popped += 8) {
        uint64_t first = cursor_uint_at(code, code.at, 1);
        size_t length = first == REX_B ? 2 : 1;

        if ((cursor_uint_at(code, code.at + length - 1, 1) & ~UINT64_C(7)) != POP)
            break;
        bp_at = first == POP_RBP ? popped : bp_at;
        cursor_take(&code, length);
    }
    if (!leaves(code, address, function))
        return (struct unwind_rule){UNWIND_NONE};
    return unwind_rule_of(DWARF_SP, popped + 8, bp_at < 0 ? 0 : bp_at - popped - 8);
}

struct unwind_rule unwind_frame_pointer_rule(struct cursor code)
{
    if (cursor_uint_at(code, 0, 4) == ((uint64_t)MOV_RBP_RSP << 8 | PUSH_RBP))
        return unwind_rule_of(DWARF_SP, 8, 0);
    if (cursor_uint_at(code, 0, 3) == MOV_RBP_RSP)
        return unwind_rule_of(DWARF_SP, 16, -16);
    return (struct unwind_rule){UNWIND_GUESS, 16, -16};
}

/* The length of an indirect call, from the byte after its opcode. */
static size_t indirect_length(uint8_t operand)
{
    static const size_t displacement_bytes[] = {0, 1, 4, 0};
    unsigned mode = operand >> 6, base = operand & 7;

    if (mode == 0 && base == 5)
        return 6;
    return 2 + displacement_bytes[mode] + (mode != 3 && base == 4);
}

bool code_ends_in_call(const uint8_t bytes[static MAX_CALL_BYTES])
{
    for (size_t length = 2; length <= MAX_CALL_BYTES; length++) {
        const uint8_t *start = bytes + MAX_CALL_BYTES - length;

        if (start[0] == INDIRECT && (start[1] & OPERATION_MASK) == OPERATION_CALL &&
            indirect_length(start[1]) == length)
            return true;
    }
    return bytes[MAX_CALL_BYTES - 5] == CALL;
}

bool x86_is_division(struct cursor code)
{
    uint64_t first = cursor_uint(&code, 1);
    uint64_t opcode = (first & 0xf0) == REX ? cursor_uint(&code, 1) : first;

    return opcode == UNARY && (cursor_uint(&code, 1) & OPERATION_MASK) >= OPERATION_DIV;
}

bool code_next_reference(struct cursor *code, uint64_t address, struct code_reference *reference)
{
    const uint8_t *bytes = code->bytes;
    int32_t distance;

    for (size_t at = code->at; !code->failed && at + sizeof(distance) < code->size; at++) {
        if (bytes[at] == CALL || bytes[at] == JMP)
            reference->kind = bytes[at] == CALL ? REFERENCE_CALL : REFERENCE_JUMP;
        else if ((bytes[at] & ~OPERATION_MASK) == RIP_RELATIVE && at && bytes[at - 1] == LEA)
            reference->kind = REFERENCE_ADDRESS;
        else
            continue;
        code->at = at + 1;
        memcpy(&distance, bytes + code->at, sizeof(distance));
        reference->target = address + code->at + sizeof(distance) + (uint64_t)distance;
        return true;
    }
    return false;
}

uint64_t code_take_call(struct cursor *code, uint64_t address)
{
    uint64_t distance = (uint64_t)(int32_t)(cursor_uint(code, 5) >> 8);

    return address + code->at + distance;
}

bool x86_may_refer_to(struct cursor code, uint64_t address, uint64_t low, uint64_t high)
{
    for (size_t at = 0; at + DISPLACED_BYTES <= code.size; at++) {
        const uint8_t *bytes = code.bytes + at;
        int32_t displacement;

        if ((bytes[1] & ~OPERATION_MASK) != RIP_RELATIVE ||
            (bytes[0] != MOV && bytes[0] != LEA && bytes[0] != CMP && bytes[0] != INDIRECT &&
             bytes[0] != SUB))
            continue;
        memcpy(&displacement, bytes + 2, sizeof(displacement));
        if (address + at + DISPLACED_BYTES + (bytes[0] == CMP) + displacement - low < high - low)
            return true;
    }
    return false;
}

bool x86_may_call_virtual(struct cursor code, G_GNUC_UNUSED uint64_t address, const void *slot)
{
    for (size_t at = 0; at + DISPLACED_BYTES <= code.size; at++) {
        if (code.bytes[at] == INDIRECT &&
            (code.bytes[at + 1] & ~REGISTER_MASK) == (WITH_DISPLACEMENT | OPERATION_CALL) &&
            cursor_uint_at(code, at + 2, 4) == *(const unsigned *)slot * sizeof(uint64_t))
            return true;
    }
    return false;
}

bool x86_may_compare_difference(struct cursor code)
{
    size_t sub = 0;

    for (size_t at = 0; at + 3 <= code.size; at++) {
        const uint8_t *bytes = code.bytes + at;

        if ((bytes[0] & ~REGISTER_MASK) != REX_W || bytes[2] < TWO_REGISTERS)
            continue;
        if (bytes[1] == CMP_REGISTER && sub && at - sub <= MAX_BYTES_TO_COMPARISON)
            return true;
        sub = bytes[1] == SUB_REGISTER ? at : sub;
    }
    return false;
}
