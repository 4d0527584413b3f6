/* Where the counts behind GC.GetTotalAllocatedBytes are, from the code that adds them up. */
#include "collector.h"

#define MAX_STEPS_IN_LOOP 24

static bool is_field(const struct operand *operand)
{
    return operand->kind == OPERAND_MEMORY && operand->reg != CPU_NO_REGISTER &&
           operand->size == sizeof(uint64_t);
}

/* A workstation adds two globals. A server reads its count of heaps and their array, and adds two
 * fields of each. */
static bool find_granted(const struct coreclr_collector *collector,
                         struct coreclr_byte_counters *counters)
{
    const struct function *sum = coreclr_collector_method(collector, HEAP_TOTAL_ALLOCATED_BYTES);
    uint64_t globals[2] = {0};
    size_t global_count = 0, field_count = 0;

    for (size_t i = 0; sum && i < sum->count; i++) {
        uint64_t global = program_global_read(collector->program, sum, i);

        if (global && global_count < 2)
            globals[global_count++] = collector->module->bias + global;
        else if (sum->code[i].opcode == OP_ADD && is_field(&sum->code[i].second) && field_count < 2)
            counters->granted[field_count++] = (uint64_t)sum->code[i].second.value;
    }
    if (field_count) {
        counters->heap_count = globals[0];
        counters->heaps = globals[1];
    } else {
        memcpy(counters->granted, globals, sizeof(globals));
    }
    return global_count == 2 && field_count != 1;
}

/* ThreadStore::GetThreadList goes from the store to its list, and from a link back to its Thread.
 */
static bool find_thread_list(struct program *program, const struct function *next_thread,
                             uint64_t bias, struct coreclr_byte_counters *counters)
{
    for (size_t i = 0; next_thread && i + 1 < next_thread->count; i++) {
        const struct instruction *instruction = &next_thread->code[i];
        uint64_t global = program_global_read(program, next_thread, i);

        if (global && is_field(&instruction[1].second)) {
            counters->thread_store = bias + global;
            counters->store_list = instruction[1].second.value;
        }
        if (instruction->opcode == OP_ADD && instruction->second.kind == OPERAND_IMMEDIATE)
            counters->thread_link = -instruction->second.value;
    }
    return counters->thread_store && counters->thread_link > 0;
}

/* After the GC's total comes what ended threads left, and then a loop over the threads that
 * subtracts each context's limit and adds its pointer. */
static bool follow_precise_sum(struct program *program, const struct function *function,
                               size_t index, uint64_t bias, struct coreclr_byte_counters *counters)
{
    uint64_t next_thread = 0, left = 0;

    counters->thread_locals = -1;
    for (size_t i = index + 1; i + 1 < MIN(function->count, index + MAX_STEPS_IN_LOOP); i++) {
        const struct instruction *instruction = &function->code[i];

        left = left ? left : program_global_read(program, function, i);
        if (instruction->opcode == OP_CALL)
            next_thread = x86_target(instruction);
        if (!next_thread || !is_field(&instruction->second))
            continue;
        if (instruction->opcode == OP_MOV)
            counters->thread_locals = instruction->second.value;
        if (instruction->opcode != OP_SUB || instruction[1].opcode != OP_ADD)
            continue;
        counters->left_by_ended_threads = bias + left;
        counters->context = instruction[1].second.value;
        return left &&
               instruction->second.value - counters->context ==
                   offsetof(struct alloc_context, limit) &&
               find_thread_list(program, program_function(program, next_thread), bias, counters);
    }
    return false;
}

bool coreclr_byte_counters_find(const struct runtime_code *code,
                                struct coreclr_byte_counters *counters)
{
    g_autoptr(GPtrArray) functions =
        program_select_virtual_callers(code->program, HEAP_TOTAL_ALLOCATED_BYTES);

    *counters = (struct coreclr_byte_counters){0};
    for (guint f = 0; f < functions->len; f++) {
        const struct function *function = functions->pdata[f];

        for (size_t i = 0; i < function->count; i++) {
            if (x86_calls_virtual(&function->code[i], HEAP_TOTAL_ALLOCATED_BYTES) &&
                coreclr_receiver_of(code->program, function, i) == code->collector->heap_pointer &&
                follow_precise_sum(code->program, function, i, code->module->bias, counters))
                return find_granted(code->collector, counters);
        }
    }
    return false;
}
