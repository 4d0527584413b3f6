#include "x86.h"

#include <capstone.h>

#define WIDTHS 4

/* Each register's 64-, 32-, 16- and 8-bit names, and then that of its second byte. */
static const x86_reg register_names[CPU_REGISTER_COUNT][WIDTHS + 1] = {
    [CPU_RAX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    [CPU_RBX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    [CPU_RCX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    [CPU_RDX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    [CPU_RSI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    [CPU_RDI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    [CPU_RBP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    [CPU_RSP] = {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    [CPU_R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    [CPU_R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    [CPU_R10] = {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    [CPU_R11] = {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    [CPU_R12] = {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    [CPU_R13] = {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    [CPU_R14] = {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    [CPU_R15] = {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

static enum cpu_register register_of(unsigned name)
{
    for (int reg = 0; name != X86_REG_INVALID && reg < CPU_REGISTER_COUNT; reg++) {
        for (size_t i = 0; i < G_N_ELEMENTS(register_names[reg]); i++) {
            if (register_names[reg][i] == name)
                return reg;
        }
    }
    return CPU_NO_REGISTER;
}

/* capstone fills in and sorts its tables at their first use, with no lock. */
static bool open_capstone(csh *handle)
{
    static gsize is_warm;
    bool is_first = g_once_init_enter(&is_warm),
         is_open = !cs_open(CS_ARCH_X86, CS_MODE_64, handle);
    cs_insn *nop = NULL;

    if (is_first && is_open && cs_disasm(*handle, (const uint8_t *)"\x90", 1, 0, 1, &nop))
        cs_free(nop, 1);
    if (is_first)
        g_once_init_leave(&is_warm, true);
    return is_open;
}

enum cpu_register x86_register_named(const char *name)
{
    enum cpu_register found = CPU_NO_REGISTER;
    csh handle = 0;

    if (!open_capstone(&handle))
        return found;
    for (int i = 0; i < CPU_REGISTER_COUNT * WIDTHS; i++) {
        x86_reg reg = register_names[i / WIDTHS][i % WIDTHS];

        if (reg && !g_strcmp0(cs_reg_name(handle, reg), name))
            found = i / WIDTHS;
    }
    cs_close(&handle);
    return found;
}

static enum opcode opcode_of(csh handle, const cs_insn *decoded)
{
    static const uint8_t opcodes[X86_INS_ENDING] = {
        [X86_INS_MOV] = OP_MOV,   [X86_INS_MOVABS] = OP_MOV,  [X86_INS_MOVZX] = OP_MOV,
        [X86_INS_MOVSX] = OP_MOV, [X86_INS_MOVSXD] = OP_MOV,  [X86_INS_LEA] = OP_LEA,
        [X86_INS_XOR] = OP_XOR,   [X86_INS_ADD] = OP_ADD,     [X86_INS_SUB] = OP_SUB,
        [X86_INS_CMP] = OP_CMP,   [X86_INS_TEST] = OP_TEST,   [X86_INS_PUSH] = OP_PUSH,
        [X86_INS_NOP] = OP_NOP,   [X86_INS_ENDBR64] = OP_NOP, [X86_INS_CALL] = OP_CALL,
        [X86_INS_JMP] = OP_JMP,   [X86_INS_JE] = OP_JE,       [X86_INS_JNE] = OP_JNE,
        [X86_INS_JA] = OP_JA,     [X86_INS_JAE] = OP_JAE,     [X86_INS_JB] = OP_JB,
        [X86_INS_JBE] = OP_JBE,   [X86_INS_RET] = OP_RET,     [X86_INS_UD2] = OP_TRAP,
        [X86_INS_INT3] = OP_TRAP, [X86_INS_HLT] = OP_TRAP,
    };

    if (decoded->id < X86_INS_ENDING && opcodes[decoded->id] != OP_OTHER)
        return opcodes[decoded->id];
    return cs_insn_group(handle, decoded, CS_GRP_JUMP) ? OP_OTHER_JCC : OP_OTHER;
}

static struct operand operand_of(const cs_insn *decoded, int index)
{
    const cs_x86_op *from = &decoded->detail->x86.operands[index];
    struct operand operand = {.kind = OPERAND_OTHER, .reg = CPU_NO_REGISTER};

    if (index >= decoded->detail->x86.op_count)
        return operand;
    operand.size = from->size;
    if (from->type == X86_OP_IMM) {
        operand.kind = OPERAND_IMMEDIATE;
        operand.value = from->imm;
    } else if (from->type == X86_OP_REG) {
        operand.reg = register_of(from->reg);
        operand.kind = operand.reg == CPU_NO_REGISTER ? OPERAND_OTHER : OPERAND_REGISTER;
    } else if (from->type == X86_OP_MEM && !from->mem.index && !from->mem.segment) {
        operand.kind = OPERAND_MEMORY;
        operand.reg = register_of(from->mem.base);
        operand.value = from->mem.disp;
        if (from->mem.base == X86_REG_RIP)
            operand.value = (int64_t)(decoded->address + decoded->size + from->mem.disp);
    } else if (from->type == X86_OP_MEM && !from->mem.index && !from->mem.base &&
               from->mem.segment == X86_REG_FS) {
        operand.kind = OPERAND_THREAD_LOCAL;
        operand.value = from->mem.disp;
    }
    return operand;
}

static uint32_t written_registers(csh handle, const cs_insn *decoded,
                                  const struct instruction *instruction)
{
    cs_regs read, written;
    uint8_t read_count = 0, written_count = 0;
    uint32_t mask = 0;

    /* capstone 4 has some forms of test write their first operand. */
    if (instruction->opcode == OP_TEST || instruction->opcode == OP_CMP)
        return 0;
    if (cs_regs_access(handle, decoded, read, &read_count, written, &written_count))
        return UINT32_MAX;
    for (int i = 0; i < written_count; i++)
        mask |= 1U << register_of(written[i]);
    /* It also misses some that do. Too many only loses knowledge; too few would invent it. */
    if (instruction->opcode == OP_OTHER && instruction->first.kind == OPERAND_REGISTER)
        mask |= 1U << instruction->first.reg;
    return mask;
}

GArray *x86_decode(struct cursor code, uint64_t address)
{
    GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
    size_t left = cursor_left(&code);
    const uint8_t *bytes = cursor_take(&code, left);
    csh handle = 0;

    if (!bytes || !open_capstone(&handle))
        return instructions;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

    cs_insn *decoded = cs_malloc(handle);

    while (cs_disasm_iter(handle, &bytes, &left, &address, decoded)) {
        struct instruction instruction = {
            .address = decoded->address,
            .opcode = opcode_of(handle, decoded),
            .length = (uint8_t)decoded->size,
            .has_size_prefix = decoded->bytes[0] == X86_PREFIX_OPSIZE ||
                               decoded->detail->x86.prefix[2] == X86_PREFIX_OPSIZE,
            .first = operand_of(decoded, 0),
            .second = operand_of(decoded, 1),
        };

        instruction.written = written_registers(handle, decoded, &instruction);
        g_array_append_val(instructions, instruction);
    }
    cs_free(decoded, 1);
    cs_close(&handle);
    return instructions;
}

bool x86_is_jump(const struct instruction *instruction)
{
    return instruction->opcode >= OP_JMP && instruction->opcode <= OP_OTHER_JCC;
}

uint64_t x86_target(const struct instruction *instruction)
{
    bool is_branch = instruction->opcode == OP_CALL || x86_is_jump(instruction);

    return is_branch && instruction->first.kind == OPERAND_IMMEDIATE ? instruction->first.value : 0;
}

uint64_t x86_global(const struct operand *operand)
{
    return operand->kind == OPERAND_MEMORY && operand->reg == CPU_NO_REGISTER ? operand->value : 0;
}

bool x86_is_emulated(const struct instruction *instruction)
{
    if (instruction->has_size_prefix)
        return false;
    if (instruction->opcode == OP_PUSH)
        return instruction->first.kind == OPERAND_REGISTER;
    return x86_target(instruction) != 0;
}

bool x86_calls_virtual(const struct instruction *instruction, unsigned slot)
{
    return instruction->opcode == OP_CALL && instruction->first.kind == OPERAND_MEMORY &&
           instruction->first.value == (int64_t)(slot * sizeof(uint64_t));
}
