#include "guards.h"

#include <allocbpf/error.h>

/* The counts of listeners are fields of one structure, whose start the code may take. */
#define MAX_COUNTER_OFFSET 0x100
#define MAX_STEPS_TO_RAISE 40

/* The counts of all events that can be probed lie between those of these two. */
#define EARLY_EVENT "domain_unloading"
#define LATE_EVENT "sample_hit"

/* An event's count is the only global that the function which sets its callback touches. */
static uint64_t counter_of(struct program *program, const char *event)
{
    g_autofree char *name = g_strdup_printf("mono_profiler_set_%s_callback", event);
    const struct function *setter =
        program_function(program, elf_image_export(program_image(program), name));
    uint64_t counter = 0;

    for (size_t i = 0; setter && i < setter->count && !counter; i++)
        counter = x86_global(&setter->code[i].second) | x86_global(&setter->code[i].first);
    return counter;
}

static bool may_read_counters(struct cursor code, uint64_t address, const void *context)
{
    const uint64_t *counters = context;

    return x86_may_refer_to(code, address, counters[0] - MAX_COUNTER_OFFSET, counters[1] + 1);
}

/* The first instruction from `index` on that reads `counter`, or the function's count. */
static size_t next_read(struct program *program, const struct function *function, size_t index,
                        uint64_t counter)
{
    for (; index < function->count; index++) {
        const struct instruction *instruction = &function->code[index];
        const struct operand *operand =
            instruction->opcode == OP_CMP ? &instruction->first : &instruction->second;

        if ((instruction->opcode != OP_MOV && instruction->opcode != OP_CMP) || operand->size != 4)
            continue;

        struct value address = program_address(program, function, index, operand);

        if (value_is_constant(address) && (uint64_t)address.offset == counter)
            break;
    }
    return index;
}

GPtrArray *mono_select_guarded(struct program *program, GError **error)
{
    const uint64_t counters[] = {counter_of(program, EARLY_EVENT), counter_of(program, LATE_EVENT)};

    if (counters[0] < MAX_COUNTER_OFFSET || counters[1] < counters[0]) {
        fail(error, ERROR_FAILED, "its counts of profilers' callbacks were not found");
        return NULL;
    }

    GPtrArray *functions = program_select(program, may_read_counters, counters);

    /* mono_profiler_cleanup asserts that every count is zero, which looks like a guard of each. */
    for (guint i = functions->len; i-- > 0;) {
        const struct function *function = functions->pdata[i];

        if (next_read(program, function, 0, counters[1]) < function->count &&
            next_read(program, function, 0, counters[0]) < function->count)
            g_ptr_array_remove_index(functions, i);
    }
    return functions;
}

/* The arguments are not loaded yet at the branch: follow the path that a listener would cause. */
static bool follow_to_raise(struct guard *guard, size_t branch_index)
{
    const struct function *function = guard->function;
    struct registers registers = registers_at_entry();
    size_t index = guard->branch->opcode == OP_JNE
                       ? function_index(function, x86_target(guard->branch))
                       : branch_index + 1;

    for (int steps = 0; steps < MAX_STEPS_TO_RAISE && index < function->count; steps++) {
        const struct instruction *instruction = &function->code[index];
        size_t target = function_index(function, x86_target(instruction));
        bool is_jump = instruction->opcode == OP_JMP;

        if (instruction->opcode == OP_RET)
            break;
        if (instruction->opcode == OP_CALL || (is_jump && target == function->count)) {
            guard->raiser = x86_target(instruction);
            guard->arguments[0] = registers.of[CPU_RDI];
            guard->arguments[1] = registers.of[CPU_RSI];
            return true;
        }
        registers_step(&registers, instruction);
        index = is_jump ? target : index + 1;
    }
    return false;
}

static void add_guards_in(struct program *program, const struct function *function,
                          uint64_t counter, GArray *guards)
{
    for (size_t i = 0; (i = next_read(program, function, i, counter)) < function->count; i++) {
        while (i + 1 < function->count && !x86_is_jump(&function->code[i]) &&
               function->code[i].opcode != OP_CALL)
            i++;

        struct guard guard = {function, &function->code[i]};

        if ((guard.branch->opcode == OP_JE || guard.branch->opcode == OP_JNE) &&
            follow_to_raise(&guard, i))
            g_array_append_val(guards, guard);
    }
}

static uint64_t commonest_raiser(const GArray *guards)
{
    uint64_t commonest = 0;
    guint most = 0;

    for (guint i = 0; i < guards->len; i++) {
        uint64_t raiser = g_array_index(guards, struct guard, i).raiser;
        guint votes = 0;

        for (guint other = 0; other < guards->len; other++)
            votes += g_array_index(guards, struct guard, other).raiser == raiser;
        commonest = votes > most ? raiser : commonest;
        most = MAX(most, votes);
    }
    return commonest;
}

GArray *mono_guards_of(const struct runtime_code *code, const char *event)
{
    GArray *guards = g_array_new(false, false, sizeof(struct guard));
    uint64_t counter = counter_of(code->program, event);

    for (guint i = 0; counter && i < code->guarded->len; i++)
        add_guards_in(code->program, code->guarded->pdata[i], counter, guards);

    /* All true guards of an event lead to the same function. */
    uint64_t raiser = commonest_raiser(guards);

    for (guint i = guards->len; i-- > 0;) {
        if (g_array_index(guards, struct guard, i).raiser != raiser)
            g_array_remove_index(guards, i);
    }
    return guards;
}

const struct guard *mono_first_guard(const GArray *guards, const struct function *function)
{
    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (!function || guard->function == function)
            return guard;
    }
    return NULL;
}

bool mono_add_guard_probe(const struct runtime_code *code, const struct guard *guard,
                          struct probe_point point, const char *what, GError **error)
{
    if (!guard || !runtime_argument_of(guard->arguments[0], code->module, &point.subject))
        return fail(error, ERROR_FAILED, "the place where it %s was not found", what);
    return runtime_add_probe(code->runtime, code->module, guard->branch, &point, error);
}
