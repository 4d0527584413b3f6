#include "guards.h"

#include <allocbpf/error.h>

/* The counts of listeners are fields of one structure, whose start the code may take. */
#define MAX_COUNTER_OFFSET 0x100
#define MAX_STEPS_TO_RAISE 40

static const char *const setters[MONO_EVENT_COUNT] = {
    [MONO_EVENT_GC] = "mono_profiler_set_gc_event_callback",
    [MONO_EVENT_ALLOCATION] = "mono_profiler_set_gc_allocation_callback",
    [MONO_EVENT_DOMAIN_UNLOADING] = "mono_profiler_set_domain_unloading_callback",
    [MONO_EVENT_JIT_BEGIN] = "mono_profiler_set_jit_begin_callback",
    [MONO_EVENT_JIT_DONE] = "mono_profiler_set_jit_done_callback",
    [MONO_EVENT_JIT_FAILED] = "mono_profiler_set_jit_failed_callback",
    [MONO_EVENT_THROW] = "mono_profiler_set_exception_throw_callback",
    [MONO_EVENT_CONTENTION] = "mono_profiler_set_monitor_contention_callback",
    [MONO_EVENT_ACQUIRED] = "mono_profiler_set_monitor_acquired_callback",
    [MONO_EVENT_NOT_ACQUIRED] = "mono_profiler_set_monitor_failed_callback",
};

struct counters {
    uint64_t of[MONO_EVENT_COUNT];
    uint64_t low, high;
};

/* An event's count is the only global that the function which sets its callback touches. */
static bool find_counters(struct program *program, struct counters *counters, GError **error)
{
    *counters = (struct counters){.low = UINT64_MAX};
    for (int event = 0; event < MONO_EVENT_COUNT; event++) {
        const struct function *setter =
            program_function(program, elf_image_export(program_image(program), setters[event]));
        uint64_t *counter = &counters->of[event];

        for (size_t i = 0; setter && i < setter->count && !*counter; i++)
            *counter = x86_global(&setter->code[i].second) | x86_global(&setter->code[i].first);
        if (*counter < MAX_COUNTER_OFFSET)
            return fail(error, ERROR_FAILED, "%s touches no global", setters[event]);
        counters->low = MIN(counters->low, *counter - MAX_COUNTER_OFFSET);
        counters->high = MAX(counters->high, *counter + 1);
    }
    return true;
}

static bool may_read_counters(struct cursor code, uint64_t address, const void *context)
{
    const struct counters *counters = context;

    return x86_may_refer_to(code, address, counters->low, counters->high);
}

/* The event whose count instruction `index` reads, or MONO_EVENT_COUNT. */
static enum mono_event event_read_at(struct program *program, const struct function *function,
                                     size_t index, const struct counters *counters)
{
    const struct instruction *instruction = &function->code[index];
    const struct operand *operand =
        instruction->opcode == OP_CMP ? &instruction->first : &instruction->second;
    struct value address = registers_address(program_registers(program, function, index), operand);
    int event = 0;

    if ((instruction->opcode != OP_MOV && instruction->opcode != OP_CMP) || operand->size != 4 ||
        !value_is_constant(address))
        return MONO_EVENT_COUNT;
    while (event < MONO_EVENT_COUNT && counters->of[event] != (uint64_t)address.offset)
        event++;
    return event;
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

static void add_guards_of(struct program *program, const struct function *function,
                          const struct counters *counters, GArray *guards)
{
    guint first = guards->len;
    unsigned events = 0;

    for (size_t i = 0; i < function->count; i++) {
        struct guard guard = {event_read_at(program, function, i, counters), function};

        if (guard.event == MONO_EVENT_COUNT)
            continue;
        while (i + 1 < function->count && !x86_is_jump(&function->code[i]) &&
               function->code[i].opcode != OP_CALL)
            i++;
        events |= 1U << guard.event;
        guard.branch = &function->code[i];
        if ((guard.branch->opcode == OP_JE || guard.branch->opcode == OP_JNE) &&
            follow_to_raise(&guard, i))
            g_array_append_val(guards, guard);
    }
    /* mono_profiler_cleanup asserts that every count is zero, which looks like a guard of each. */
    if (events == (1U << MONO_EVENT_COUNT) - 1)
        g_array_set_size(guards, first);
}

static guint votes_for(const GArray *guards, const struct guard *candidate)
{
    guint votes = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        votes += guard->event == candidate->event && guard->raiser == candidate->raiser;
    }
    return votes;
}

/* All true guards of an event lead to the same function. */
static GArray *keep_majority(const GArray *candidates)
{
    GArray *guards = g_array_new(false, false, sizeof(struct guard));
    uint64_t raisers[MONO_EVENT_COUNT] = {0};
    guint most[MONO_EVENT_COUNT] = {0};

    for (guint i = 0; i < candidates->len; i++) {
        const struct guard *guard = &g_array_index(candidates, struct guard, i);
        guint votes = votes_for(candidates, guard);

        if (votes > most[guard->event]) {
            most[guard->event] = votes;
            raisers[guard->event] = guard->raiser;
        }
    }
    for (guint i = 0; i < candidates->len; i++) {
        const struct guard *guard = &g_array_index(candidates, struct guard, i);

        if (guard->raiser == raisers[guard->event])
            g_array_append_vals(guards, guard, 1);
    }
    return guards;
}

GArray *mono_find_guards(struct program *program, GError **error)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct guard));
    struct counters counters;

    if (!find_counters(program, &counters, error))
        return NULL;

    g_autoptr(GPtrArray) functions = program_select(program, may_read_counters, &counters);

    for (guint i = 0; i < functions->len; i++)
        add_guards_of(program, functions->pdata[i], &counters, candidates);
    return keep_majority(candidates);
}
