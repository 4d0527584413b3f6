#include "dataflow.h"

#include <stdlib.h>

#define CALLER_SAVED                                                                               \
    (1U << CPU_RAX | 1U << CPU_RCX | 1U << CPU_RDX | 1U << CPU_RSI | 1U << CPU_RDI |               \
     1U << CPU_R8 | 1U << CPU_R9 | 1U << CPU_R10 | 1U << CPU_R11)

static const struct value unknown = {VALUE_UNKNOWN};

static struct value constant(int64_t number)
{
    return (struct value){VALUE_SUM, CPU_NO_REGISTER, .offset = number};
}

bool value_equal(struct value a, struct value b)
{
    return a.kind == b.kind && a.origin == b.origin && a.offset == b.offset && a.addend == b.addend;
}

static struct value plus(struct value value, int64_t number)
{
    if (value.kind == VALUE_SUM)
        value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)number);
    else if (value.kind == VALUE_UNKNOWN ||
             __builtin_add_overflow(value.addend, number, &value.addend))
        return unknown;
    return value;
}

bool value_is_constant(struct value value)
{
    return value.kind == VALUE_SUM && value.origin == CPU_NO_REGISTER;
}

struct registers registers_at_entry(void)
{
    struct registers registers;

    for (int reg = 0; reg < CPU_REGISTER_COUNT; reg++)
        registers.of[reg] = (struct value){VALUE_SUM, reg, 0};
    return registers;
}

struct value registers_address(const struct registers *registers, const struct operand *operand)
{
    if (operand->kind == OPERAND_THREAD_LOCAL)
        return (struct value){VALUE_SUM, ORIGIN_THREAD_LOCAL, .offset = operand->value};
    if (operand->kind != OPERAND_MEMORY)
        return unknown;
    return plus(operand->reg == CPU_NO_REGISTER ? constant(0) : registers->of[operand->reg],
                operand->value);
}

enum cpu_register registers_holder(const struct registers *registers, enum cpu_register origin)
{
    for (int reg = 0; reg < CPU_REGISTER_COUNT; reg++) {
        if (value_equal(registers->of[reg], (struct value){VALUE_SUM, origin, 0}))
            return reg;
    }
    return CPU_NO_REGISTER;
}

/* What the instruction leaves in its first operand, a register. */
static struct value result_of(const struct registers *registers,
                              const struct instruction *instruction)
{
    const struct operand *source = &instruction->second;
    struct value address = registers_address(registers, source);

    if (instruction->first.kind != OPERAND_REGISTER || instruction->first.size < 4)
        return unknown;
    if (instruction->opcode == OP_LEA)
        return address;
    if (instruction->opcode == OP_XOR && source->kind == OPERAND_REGISTER &&
        source->reg == instruction->first.reg)
        return constant(0);
    if (instruction->opcode == OP_ADD && source->kind == OPERAND_IMMEDIATE)
        return plus(registers->of[instruction->first.reg], source->value);
    if (instruction->opcode != OP_MOV)
        return unknown;
    if (source->kind == OPERAND_IMMEDIATE)
        return constant(source->value);
    if (source->kind == OPERAND_REGISTER)
        return source->size < 4 ? unknown : registers->of[source->reg];
    if (source->kind == OPERAND_THREAD_LOCAL && !source->value)
        return address; /* fs:[0] holds its own address */
    return address.kind == VALUE_SUM
               ? (struct value){VALUE_LOAD, address.origin, .offset = address.offset}
               : unknown;
}

void registers_step(struct registers *registers, const struct instruction *instruction)
{
    struct value result = result_of(registers, instruction);
    uint32_t written = instruction->opcode == OP_CALL ? CALLER_SAVED : instruction->written;

    for (int reg = 0; reg < CPU_REGISTER_COUNT; reg++) {
        if (written & 1U << reg)
            registers->of[reg] = unknown;
    }
    if (result.kind != VALUE_UNKNOWN)
        registers->of[instruction->first.reg] = result;
}

static int compare_address(const void *address, const void *instruction)
{
    uint64_t a = *(const uint64_t *)address, b = ((const struct instruction *)instruction)->address;

    return (a > b) - (a < b);
}

size_t function_index(const struct function *function, uint64_t address)
{
    const struct instruction *found =
        function->count
            ? bsearch(&address, function->code, function->count, sizeof(*found), compare_address)
            : NULL;

    return found ? (size_t)(found - function->code) : function->count;
}

static bool falls_through(const struct code_facts *facts, const struct instruction *instruction)
{
    for (size_t i = 0; instruction->opcode == OP_CALL && i < G_N_ELEMENTS(facts->no_return); i++) {
        if (facts->no_return[i] && x86_target(instruction) == facts->no_return[i])
            return false;
    }
    return instruction->opcode != OP_JMP && instruction->opcode != OP_RET &&
           instruction->opcode != OP_TRAP;
}

struct flow {
    size_t count;
    struct registers *before;
    bool *is_reached;
    const bool *is_settled; /* may be NULL */
    GArray *changed;        /* indexes to visit again */
};

/* Keeps what every path into `index` agrees on. Knowledge only shrinks, so this ends. */
static void flow_into(struct flow *flow, size_t index, const struct registers *registers)
{
    if (index >= flow->count || (flow->is_settled && flow->is_settled[index]))
        return;

    struct registers *known = &flow->before[index];
    bool has_changed = !flow->is_reached[index];

    if (has_changed)
        *known = *registers;
    flow->is_reached[index] = true;
    for (int reg = 0; reg < CPU_REGISTER_COUNT; reg++) {
        if (known->of[reg].kind && !value_equal(known->of[reg], registers->of[reg])) {
            known->of[reg] = unknown;
            has_changed = true;
        }
    }
    if (has_changed)
        g_array_append_val(flow->changed, index);
}

/* A library finds its thread-local variables with __tls_get_addr(&{module, offset}). The ABI pads
 * that call, and no other, with prefixes. */
static void step_in(const struct code_facts *facts, struct registers *registers,
                    const struct instruction *instruction)
{
    struct value argument = registers->of[CPU_RDI];

    registers_step(registers, instruction);
    if (instruction->opcode != OP_CALL || !instruction->has_size_prefix ||
        !value_is_constant(argument))
        return;

    uint64_t offset =
        cursor_uint_at(elf_image_bytes(facts->image, (uint64_t)argument.offset), 8, 8);

    registers->of[CPU_RAX] =
        (struct value){VALUE_SUM, ORIGIN_THREAD_LOCAL, .offset = (int64_t)offset};
}

static void spread(const struct code_facts *facts, const struct function *function,
                   struct flow *flow)
{
    while (flow->changed->len) {
        size_t index = g_array_index(flow->changed, size_t, flow->changed->len - 1);
        const struct instruction *instruction = &function->code[index];
        struct registers registers = flow->before[index];

        g_array_set_size(flow->changed, flow->changed->len - 1);
        step_in(facts, &registers, instruction);
        if (x86_is_jump(instruction))
            flow_into(flow, function_index(function, x86_target(instruction)), &registers);
        if (falls_through(facts, instruction))
            flow_into(flow, index + 1, &registers);
    }
}

struct registers *function_analyse(const struct function *function, const struct code_facts *facts)
{
    g_autofree bool *is_reached = g_new0(bool, function->count);
    g_autoptr(GArray) changed = g_array_new(false, false, sizeof(size_t));
    struct flow flow = {
        .count = function->count,
        .before = g_new0(struct registers, function->count),
        .is_reached = is_reached,
        .changed = changed,
    };
    struct registers registers = registers_at_entry();

    flow_into(&flow, 0, &registers);
    spread(facts, function, &flow);

    /* A switch's cases are reached through a table, so each begins with nothing known. Padding
     * looks the same, and must not spoil what follows it. */
    g_autofree bool *is_settled = g_memdup2(is_reached, function->count * sizeof(bool));

    flow.is_settled = is_settled;
    for (size_t index = 0; index < function->count; index++) {
        if (!is_reached[index])
            flow_into(&flow, index, &(struct registers){0});
        spread(facts, function, &flow);
    }
    return flow.before;
}
