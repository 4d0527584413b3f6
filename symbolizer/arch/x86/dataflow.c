#include "dataflow.h"

#include <stdlib.h>

#define MAX_FUNCTION_BYTES (16U << 10)
#define MAX_TAIL_JUMPS 8
#define NO_RETURN_COUNT 3
#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5

#define CALLER_SAVED                                                                               \
    (1U << CPU_RAX | 1U << CPU_RCX | 1U << CPU_RDX | 1U << CPU_RSI | 1U << CPU_RDI |               \
     1U << CPU_R8 | 1U << CPU_R9 | 1U << CPU_R10 | 1U << CPU_R11)

struct analysed_function {
    struct function function;
    GArray *instructions;
    struct registers *before; /* made on first use */
};

struct program {
    struct elf_image *image;
    GHashTable *functions; /* address -> struct analysed_function */
    uint64_t no_return[NO_RETURN_COUNT];
};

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

static struct cursor code_of(const struct program *program, const struct code_range *range)
{
    struct cursor bytes = elf_image_bytes(program->image, range->start);

    return cursor_part(&bytes, range->size);
}

/* A call that ends a function cannot return. Its commonest targets are the assertion handlers,
 * and falling through calls to them elsewhere would erase what is known. */
static void find_no_return(struct program *program)
{
    const GArray *ranges = elf_image_functions(program->image);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *range = &g_array_index(ranges, struct code_range, i);
        struct cursor last = cursor_at(code_of(program, range), range->size - CALL_LENGTH);

        if (cursor_uint(&last, 1) != CALL_OPCODE)
            continue;

        void *key = GSIZE_TO_POINTER(range->start + range->size + (int32_t)cursor_uint(&last, 4));
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));

        g_hash_table_insert(counts, key, GSIZE_TO_POINTER(count + 1));
    }
    for (int rank = 0; rank < NO_RETURN_COUNT; rank++) {
        void *target, *count, *commonest = NULL;
        size_t most = 1; /* once is no pattern */
        GHashTableIter iterator;

        g_hash_table_iter_init(&iterator, counts);
        while (g_hash_table_iter_next(&iterator, &target, &count)) {
            if (GPOINTER_TO_SIZE(count) > most) {
                most = GPOINTER_TO_SIZE(count);
                commonest = target;
            }
        }
        program->no_return[rank] = GPOINTER_TO_SIZE(commonest);
        g_hash_table_remove(counts, commonest);
    }
}

static void analysed_function_free(void *pointer)
{
    struct analysed_function *analysed = pointer;

    g_array_unref(analysed->instructions);
    g_free(analysed->before);
    g_free(analysed);
}

struct program *program_new(struct elf_image *image)
{
    struct program *program = g_new0(struct program, 1);

    program->image = image;
    program->functions = g_hash_table_new_full(NULL, NULL, NULL, analysed_function_free);
    find_no_return(program);
    return program;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    g_hash_table_unref(program->functions);
    g_free(program);
}

struct elf_image *program_image(const struct program *program)
{
    return program->image;
}

const struct function *program_function(struct program *program, uint64_t address)
{
    struct analysed_function *analysed =
        g_hash_table_lookup(program->functions, GSIZE_TO_POINTER(address));

    if (analysed)
        return &analysed->function;

    const struct code_range *range = elf_image_function_at(program->image, address);

    if (!range || range->start != address || range->size > MAX_FUNCTION_BYTES)
        return NULL;
    analysed = g_new0(struct analysed_function, 1);
    analysed->instructions = x86_decode(code_of(program, range), address);
    analysed->function = (struct function){
        .range = *range,
        .code = (const struct instruction *)(void *)analysed->instructions->data,
        .count = analysed->instructions->len,
    };
    g_hash_table_insert(program->functions, GSIZE_TO_POINTER(address), analysed);
    return &analysed->function;
}

/* The function that `function` jumps to before it does anything else of note, or NULL. */
static const struct function *forwards_to(struct program *program, const struct function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];

        if (instruction->opcode == OP_JMP)
            return program_function(program, x86_target(instruction));
        if (x86_is_jump(instruction) || instruction->opcode == OP_CALL ||
            instruction->opcode == OP_RET)
            break;
    }
    return NULL;
}

const struct function *program_export(struct program *program, const char *name)
{
    const struct function *body = program_function(program, elf_image_export(program->image, name));

    for (int jumps = 0; body && jumps < MAX_TAIL_JUMPS; jumps++) {
        const struct function *next = forwards_to(program, body);

        if (!next)
            break;
        body = next;
    }
    return body;
}

GPtrArray *program_select(struct program *program, code_filter *filter, const void *context)
{
    const GArray *ranges = elf_image_functions(program->image);
    GPtrArray *selected = g_ptr_array_new();

    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *range = &g_array_index(ranges, struct code_range, i);

        if (range->size > MAX_FUNCTION_BYTES ||
            !filter(code_of(program, range), range->start, context))
            continue;

        const struct function *function = program_function(program, range->start);

        if (function)
            g_ptr_array_add(selected, (void *)function);
    }
    return selected;
}

static bool may_refer_to(struct cursor code, uint64_t address, const void *target)
{
    return x86_may_refer_to(code, address, *(const uint64_t *)target,
                            *(const uint64_t *)target + 1);
}

GPtrArray *program_select_by_global(struct program *program, uint64_t address)
{
    return address ? program_select(program, may_refer_to, &address) : g_ptr_array_new();
}

static bool may_call(struct cursor code, uint64_t address, const void *target)
{
    return x86_may_call(code, address, *(const uint64_t *)target);
}

GPtrArray *program_select_callers(struct program *program, uint64_t address)
{
    return program_select(program, may_call, &address);
}

const struct function *program_function_listed(struct program *program, const char *name,
                                               int offset)
{
    const struct elf_image *image = program_image(program);
    uint64_t text = elf_image_find_string(image, name);
    uint64_t entry = text ? elf_image_pointer_to(image, text) : 0;

    return entry ? program_function(program, elf_image_pointer(image, entry + (uint64_t)offset))
                 : NULL;
}

GPtrArray *program_select_by_text(struct program *program, const char *text)
{
    return program_select_by_global(program, elf_image_find_string(program->image, text));
}

const struct function *program_function_with_text(struct program *program, const char *text)
{
    g_autoptr(GPtrArray) functions = program_select_by_text(program, text);

    return functions->len == 1 ? functions->pdata[0] : NULL;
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

size_t function_calls_to(const struct function *function, uint64_t target)
{
    size_t calls = 0;

    for (size_t i = 0; i < function->count; i++) {
        enum opcode opcode = function->code[i].opcode;

        calls +=
            (opcode == OP_CALL || opcode == OP_JMP) && x86_target(&function->code[i]) == target;
    }
    return calls;
}

static bool falls_through(const struct program *program, const struct instruction *instruction)
{
    for (int i = 0; instruction->opcode == OP_CALL && i < NO_RETURN_COUNT; i++) {
        if (program->no_return[i] && x86_target(instruction) == program->no_return[i])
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

/* Keeps what every path into instruction `index` agrees on. Knowledge only shrinks, so this ends.
 */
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
static void step_in(const struct program *program, struct registers *registers,
                    const struct instruction *instruction)
{
    struct value argument = registers->of[CPU_RDI];

    registers_step(registers, instruction);
    if (instruction->opcode != OP_CALL || !instruction->has_size_prefix ||
        !value_is_constant(argument))
        return;

    uint64_t offset =
        cursor_uint_at(elf_image_bytes(program->image, (uint64_t)argument.offset), 8, 8);

    registers->of[CPU_RAX] =
        (struct value){VALUE_SUM, ORIGIN_THREAD_LOCAL, .offset = (int64_t)offset};
}

static void spread(const struct program *program, const struct function *function,
                   struct flow *flow)
{
    while (flow->changed->len) {
        size_t index = g_array_index(flow->changed, size_t, flow->changed->len - 1);
        const struct instruction *instruction = &function->code[index];
        struct registers registers = flow->before[index];

        g_array_set_size(flow->changed, flow->changed->len - 1);
        step_in(program, &registers, instruction);
        if (x86_is_jump(instruction))
            flow_into(flow, function_index(function, x86_target(instruction)), &registers);
        if (falls_through(program, instruction))
            flow_into(flow, index + 1, &registers);
    }
}

static struct registers *analyse(const struct program *program, const struct function *function)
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
    spread(program, function, &flow);

    /* A switch's cases are reached through a table, so each begins with nothing known. Padding
     * looks the same, and must not spoil what follows it. */
    g_autofree bool *is_settled = g_memdup2(is_reached, function->count * sizeof(bool));

    flow.is_settled = is_settled;
    for (size_t index = 0; index < function->count; index++) {
        if (!is_reached[index])
            flow_into(&flow, index, &(struct registers){0});
        spread(program, function, &flow);
    }
    return flow.before;
}

const struct registers *program_registers(struct program *program, const struct function *function,
                                          size_t index)
{
    struct analysed_function *analysed =
        g_hash_table_lookup(program->functions, GSIZE_TO_POINTER(function->range.start));

    if (!analysed->before)
        analysed->before = analyse(program, function);
    return &analysed->before[index];
}

uint64_t program_global_read(struct program *program, const struct function *function, size_t index)
{
    const struct instruction *instruction = &function->code[index];
    struct value address =
        registers_address(program_registers(program, function, index), &instruction->second);

    return instruction->opcode != OP_LEA && value_is_constant(address) ? (uint64_t)address.offset
                                                                       : 0;
}

uint64_t program_first_global_read(struct program *program, const struct function *function)
{
    uint64_t global = 0;

    for (size_t i = 0; function && i < function->count && !global; i++)
        global = program_global_read(program, function, i);
    return global;
}
