/* A file's functions, decoded and analysed when they are first asked for. */
#include "dataflow.h"

#define MAX_FUNCTION_BYTES (16U << 10)
#define MAX_TAIL_JUMPS 8
#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5

struct analysed_function {
    struct function function;
    GArray *instructions;
    struct registers *before; /* made on first use */
};

struct program {
    struct code_facts facts;
    GHashTable *functions; /* address -> struct analysed_function */
};

static struct cursor code_of(const struct program *program, const struct code_range *range)
{
    struct cursor bytes = elf_image_bytes(program->facts.image, range->start);

    return cursor_part(&bytes, range->size);
}

/* A call that ends a function cannot return. Its commonest targets are the assertion handlers,
 * and falling through calls to them elsewhere would erase what is known. */
static void find_no_return(struct program *program)
{
    const GArray *ranges = elf_image_functions(program->facts.image);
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
    for (size_t rank = 0; rank < G_N_ELEMENTS(program->facts.no_return); rank++) {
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
        program->facts.no_return[rank] = GPOINTER_TO_SIZE(commonest);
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

    program->facts.image = image;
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
    return program->facts.image;
}

const struct function *program_function(struct program *program, uint64_t address)
{
    struct analysed_function *analysed =
        g_hash_table_lookup(program->functions, GSIZE_TO_POINTER(address));

    if (analysed)
        return &analysed->function;

    const struct code_range *range = elf_image_function_at(program->facts.image, address);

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
    const struct function *body =
        program_function(program, elf_image_export(program->facts.image, name));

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
    const GArray *ranges = elf_image_functions(program->facts.image);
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
    for (size_t at = 0; at + CALL_LENGTH <= code.size; at++) {
        if (code.bytes[at] == CALL_OPCODE &&
            code_take_call(&(struct cursor){code.bytes, code.size, at}, address) ==
                *(const uint64_t *)target)
            return true;
    }
    return false;
}

GPtrArray *program_select_callers(struct program *program, uint64_t address)
{
    return program_select(program, may_call, &address);
}

static bool has_bytes(struct cursor code, G_GNUC_UNUSED uint64_t address, const void *context)
{
    const struct cursor *wanted = context;

    return code.size && memmem(code.bytes, code.size, wanted->bytes, wanted->size);
}

GPtrArray *program_select_by_bytes(struct program *program, const void *bytes, size_t size)
{
    return program_select(program, has_bytes, &(struct cursor){bytes, size});
}

GPtrArray *program_select_virtual_callers(struct program *program, unsigned slot)
{
    return program_select(program, x86_may_call_virtual, &slot);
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
    return program_select_by_global(program, elf_image_find_string(program->facts.image, text));
}

const struct function *program_function_with_text(struct program *program, const char *text)
{
    g_autoptr(GPtrArray) functions = program_select_by_text(program, text);

    return functions->len == 1 ? functions->pdata[0] : NULL;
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

const struct registers *program_registers(struct program *program, const struct function *function,
                                          size_t index)
{
    struct analysed_function *analysed = (struct analysed_function *)function;

    if (!analysed->before)
        analysed->before = function_analyse(function, &program->facts);
    return &analysed->before[index];
}

struct value program_address(struct program *program, const struct function *function, size_t index,
                             const struct operand *operand)
{
    return registers_address(program_registers(program, function, index), operand);
}

const struct function *program_callee(struct program *program, const struct instruction *call)
{
    bool is_call = call->opcode == OP_CALL || call->opcode == OP_JMP;

    return is_call ? program_function(program, x86_target(call)) : NULL;
}

uint64_t program_global_read(struct program *program, const struct function *function, size_t index)
{
    const struct instruction *instruction = &function->code[index];
    struct value address = program_address(program, function, index, &instruction->second);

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
