/* The places where SGen takes more memory. JIT code allocates from a thread's buffer (its TLAB)
 * without the runtime, and calls one of six allocators when an object does not fit. Those are too
 * busy to sample: Mono 6.8 sends every string there. */
#include "guards.h"

#include <allocbpf/error.h>

#define ALLOCATOR_COUNT 6
#define MAX_BUFFER_WASTE_BYTES 512
#define MIN_BUFFER_FIELD_OFFSET 0x100
#define INSTRUCTIONS_TO_TEST 3

struct finder {
    struct runtime *runtime;
    const struct module *module;
    struct program *program;
    const struct function *unlocked; /* sgen_try_alloc_obj_nolock, which is tried first */
    const struct function *locked;   /* sgen_alloc_obj_nolock */
    enum cpu_register thread_register;
    struct sgen_thread_layout *thread;
};

static bool compares_with(const struct function *function, int64_t number)
{
    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];

        if (instruction->opcode == OP_CMP && instruction->second.kind == OPERAND_IMMEDIATE &&
            instruction->second.value == number)
            return true;
    }
    return false;
}

/* The allocators of vectors, arrays and strings each call two functions that know both of SGen's
 * limits. Returns how many allocators agree on the two. */
static int find_buffer_allocators(struct finder *finder, const GPtrArray *allocators)
{
    int agreeing = 0;

    for (guint a = 0; a < allocators->len; a++) {
        const struct function *allocator = allocators->pdata[a], *first = NULL, *last = NULL;

        for (size_t i = 0; i < allocator->count; i++) {
            const struct function *callee = program_callee(finder->program, &allocator->code[i]);

            if (!callee || !compares_with(callee, MAX_SMALL_OBJECT_BYTES) ||
                !compares_with(callee, MAX_BUFFER_WASTE_BYTES))
                continue;
            first = first ? first : callee;
            last = callee;
        }
        if (first == last)
            continue;
        if (agreeing++ && (first != finder->unlocked || last != finder->locked))
            return 0;
        finder->unlocked = first;
        finder->locked = last;
    }
    return agreeing;
}

/* The allocators of pinned and of mature objects are the two that never use a buffer. */
static bool uses_buffer(const struct finder *finder, const struct function *allocator)
{
    for (size_t i = 0; i < allocator->count; i++) {
        const struct function *callee = program_callee(finder->program, &allocator->code[i]);

        if (callee && (callee == finder->unlocked ||
                       function_calls_to(callee, finder->unlocked->range.start)))
            return true;
    }
    return false;
}

static bool is_buffer_field(const struct operand *operand)
{
    return operand->kind == OPERAND_MEMORY && operand->reg != CPU_NO_REGISTER &&
           operand->reg != CPU_RSP && operand->value > MIN_BUFFER_FIELD_OFFSET &&
           operand->value < UINT16_MAX;
}

/* The first two fields read are the buffer's next free byte and its end. The one field that is
 * added to is the thread's count of bytes. */
static bool find_thread_layout(struct finder *finder)
{
    struct sgen_thread_layout *thread = finder->thread;
    int reads = 0;

    *thread = (struct sgen_thread_layout){.buffer_next = UINT32_MAX};
    for (size_t i = 0; i < finder->unlocked->count; i++) {
        const struct instruction *instruction = &finder->unlocked->code[i];

        if (instruction->opcode == OP_ADD && is_buffer_field(&instruction->first))
            thread->retired_bytes = (uint32_t)instruction->first.value;
        if (instruction->opcode != OP_MOV || !is_buffer_field(&instruction->second) || reads == 2)
            continue;
        if (reads++ && finder->thread_register != instruction->second.reg)
            return false;
        finder->thread_register = instruction->second.reg;
        thread->buffer_next = MIN(thread->buffer_next, (uint32_t)instruction->second.value);
    }
    thread->buffer_start = thread->buffer_next - 8;
    return reads == 2;
}

/* Every function here takes the vtable and the size as its first two arguments. */
static bool add_point(const struct finder *finder, const struct function *function, size_t index,
                      struct probe_point point, GError **error)
{
    const struct registers *registers = program_registers(finder->program, function, index);

    point.type.reg = registers_holder(registers, CPU_RDI);
    point.size.reg = registers_holder(registers, CPU_RSI);
    if (point.type.reg == CPU_NO_REGISTER || point.size.reg == CPU_NO_REGISTER)
        return fail(error, ERROR_FAILED, "no register holds an object's type or size at a probe");
    return runtime_add_probe(finder->runtime, finder->module, &function->code[index], &point,
                             error);
}

static bool add_entry_probe(const struct finder *finder, const struct function *function,
                            enum probe_role role, GError **error)
{
    /* A large object may fail, and is seen once it has its memory. */
    struct probe_point point = {
        .role = role,
        .room = probe_constant(MAX_SMALL_OBJECT_BYTES),
        .has_room = uses_buffer(finder, function),
        .context.reg = CPU_NO_REGISTER,
    };
    size_t index = 0;

    while (index + 1 < function->count && !x86_is_emulated(&function->code[index]))
        index++;
    return add_point(finder, function, index, point, error);
}

/* A call for memory has its result tested. The two allocators both make those for the nursery. */
static bool takes_memory(const struct finder *finder, const struct function *function, size_t index,
                         bool is_for_nursery)
{
    const struct function *other = function == finder->locked ? finder->unlocked : finder->locked;
    const struct instruction *call = &function->code[index];

    if (call->opcode != OP_CALL || !x86_target(call) ||
        (function_calls_to(other, x86_target(call)) > 0) != is_for_nursery)
        return false;
    for (size_t i = index + 1; i <= index + INSTRUCTIONS_TO_TEST && i < function->count; i++) {
        if (function->code[i].opcode == OP_TEST && function->code[i].first.size == 8)
            return true;
    }
    return false;
}

static bool add_placed_probe(const struct finder *finder, const struct function *function,
                             size_t call, enum probe_role role, GError **error)
{
    const struct probe_point point = {.role = role, .subject.reg = CPU_RAX};

    return !(finder->runtime->modes & MODE_LIFETIME) ||
           runtime_add_probe_after(finder->runtime, finder->module, function, call, &point, error);
}

/* The call for a large object's memory is followed by a branch that is taken if there is none. */
static bool add_large_probes(const struct finder *finder, GError **error)
{
    const struct function *function = finder->locked;
    struct probe_point point = {
        .role = PROBE_LARGE,
        .has_subject = true,
        .subject.reg = CPU_RAX,
        .context.reg = CPU_NO_REGISTER,
    };
    size_t branch = 0;

    while (branch < function->count && !takes_memory(finder, function, branch, false))
        branch++;
    while (branch < function->count && !x86_is_jump(&function->code[branch]))
        branch++;
    if (branch == function->count || function->code[branch].opcode != OP_JE)
        return fail(error, ERROR_FAILED, "its call for a large object was not found");
    probe_on_way(&point, &function->code[branch], false);
    if (!add_point(finder, function, branch, point, error) ||
        !add_placed_probe(finder, function, branch, PROBE_PLACED_LARGE, error))
        return false;
    point.role = PROBE_EXACT;
    return !(finder->runtime->modes & MODE_EXACT) ||
           add_point(finder, function, branch, point, error);
}

/* Before its guard, an allocator tests a flag in the same structure. That test does run, with the
 * object where the guard has it. */
static bool add_exit_probe(const struct finder *finder, const struct guard *guard,
                           enum probe_role role, GError **error)
{
    const struct function *function = guard->function;
    struct probe_point point = {.role = role};

    for (size_t i = 0; i + 2 < function->count && &function->code[i + 2] != guard->branch; i++) {
        if (function->code[i].second.size == 4 && function->code[i + 1].opcode == OP_TEST &&
            program_global_read(finder->program, function, i) &&
            runtime_argument_of(guard->arguments[0], finder->module, &point.subject))
            return runtime_add_probe_after(finder->runtime, finder->module, function, i, &point,
                                           error);
    }
    return fail(error, ERROR_FAILED, "the end of one of its allocators was not found");
}

static bool add_allocator_probes(const struct finder *finder, const struct guard *guard,
                                 enum probe_role role, GError **error)
{
    return add_entry_probe(finder, guard->function, role, error) &&
           (!(finder->runtime->modes & MODE_LIFETIME) ||
            add_exit_probe(finder, guard,
                           role == PROBE_EXACT ? PROBE_PLACED_EXACT : PROBE_PLACED_LARGE, error));
}

/* One function is called once, for a new buffer, and another twice, for an object on its own. */
static bool add_nursery_probes(const struct finder *finder, enum probe_role role, size_t calls,
                               GError **error)
{
    const struct function *function = finder->unlocked;
    struct probe_point point = {
        .role = role,
        .context.reg = role == PROBE_REFILL ? finder->thread_register : CPU_NO_REGISTER,
        .buffer_start_offset = (int16_t)finder->thread->buffer_start,
        .buffer_next_offset = (int16_t)finder->thread->buffer_next,
    };
    size_t found = 0;

    for (size_t i = 0; i < function->count; i++) {
        if (!takes_memory(finder, function, i, true) ||
            function_calls_to(function, x86_target(&function->code[i])) != calls)
            continue;
        if (!add_point(finder, function, i, point, error) ||
            !add_placed_probe(finder, function, i, PROBE_PLACED_SMALL, error))
            return false;
        found++;
    }
    return found == calls ||
           fail(error, ERROR_FAILED, "its allocator has %zu calls for memory of a kind, not %zu",
                found, calls);
}

bool mono_add_alloc_probes(const struct runtime_code *code, struct sgen_thread_layout *thread,
                           GError **error)
{
    /* These never run, but they mark the allocators. */
    g_autoptr(GArray) guards = mono_guards_of(code, "gc_allocation");
    struct finder finder = {code->runtime, code->module, code->program, .thread = thread};
    g_autoptr(GPtrArray) allocators = g_ptr_array_new(), their_guards = g_ptr_array_new();
    int unbuffered = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (!g_ptr_array_find(allocators, guard->function, NULL)) {
            g_ptr_array_add(allocators, (void *)guard->function);
            g_ptr_array_add(their_guards, (void *)guard);
        }
    }
    if (allocators->len != ALLOCATOR_COUNT)
        return fail(error, ERROR_FAILED, "it has %u allocators where SGen has %d", allocators->len,
                    ALLOCATOR_COUNT);
    if (find_buffer_allocators(&finder, allocators) != 3 || !find_thread_layout(&finder))
        return fail(error, ERROR_FAILED, "its allocation buffers were not found");

    if (!add_nursery_probes(&finder, PROBE_REFILL, 1, error) ||
        !add_nursery_probes(&finder, PROBE_DIRECT, 2, error) || !add_large_probes(&finder, error))
        return false;
    for (guint i = 0; i < allocators->len; i++) {
        if (code->runtime->modes & MODE_EXACT &&
            !add_allocator_probes(&finder, their_guards->pdata[i], PROBE_EXACT, error))
            return false;
        if (uses_buffer(&finder, allocators->pdata[i]))
            continue;
        if (!add_allocator_probes(&finder, their_guards->pdata[i], PROBE_LARGE, error))
            return false;
        unbuffered++;
    }
    return unbuffered == 2 ||
           fail(error, ERROR_FAILED, "%d of its allocators use no buffer, not 2", unbuffered);
}
