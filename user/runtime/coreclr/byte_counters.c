#include "byte_counters.h"

#include <stddef.h>

#define MAX_THREADS 100000
#define MAX_HEAPS 1024
#define MAX_BUFFER_BYTES (128U << 10)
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

/* After the collector's total comes what ended threads left, and then a loop over the threads that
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

static bool may_ask_for_total(struct cursor code, uint64_t address, const void *heap_pointer)
{
    uint64_t global = *(const uint64_t *)heap_pointer;

    return x86_may_call_virtual(code, HEAP_TOTAL_ALLOCATED_BYTES) &&
           x86_may_refer_to(code, address, global, global + 1);
}

bool coreclr_byte_counters_find(struct program *program, const struct module *module,
                                const struct coreclr_allocators *allocators,
                                const struct coreclr_collector *collector,
                                struct coreclr_byte_counters *counters)
{
    g_autoptr(GPtrArray) functions =
        program_select(program, may_ask_for_total, &allocators->heap_pointer);

    *counters = (struct coreclr_byte_counters){0};
    for (guint f = 0; f < functions->len; f++) {
        const struct function *function = functions->pdata[f];

        for (size_t i = 0; i < function->count; i++) {
            if (x86_calls_virtual(&function->code[i], HEAP_TOTAL_ALLOCATED_BYTES) &&
                coreclr_receiver_of(program, function, i) == allocators->heap_pointer &&
                follow_precise_sum(program, function, i, module->bias, counters))
                return find_granted(collector, counters);
        }
    }
    return false;
}

static uint64_t granted_by(const struct coreclr_byte_counters *counters,
                           const struct process *process, uint64_t heap)
{
    return process_pointer(process, heap + counters->granted[0]) +
           process_pointer(process, heap + counters->granted[1]);
}

/* An adaptive server retires heaps, and they keep their counts. The number of all heaps lies
 * between that of those in use and the array. */
static uint64_t count_heaps(const struct coreclr_byte_counters *counters,
                            const struct process *process)
{
    uint32_t counts[2];

    process_read(process, counters->heap_count, counts, sizeof(counts));
    if (counters->heaps == counters->heap_count + sizeof(counts) && counts[1] <= MAX_HEAPS)
        return MAX(counts[0], counts[1]);
    return MIN(counts[0], MAX_HEAPS);
}

static uint64_t read_granted(const struct coreclr_byte_counters *counters,
                             const struct process *process)
{
    if (!counters->heaps)
        return granted_by(counters, process, 0);

    uint64_t count = count_heaps(counters, process), total = 0;
    uint64_t heaps = process_pointer(process, counters->heaps);

    for (uint64_t i = 0; i < count; i++)
        total += granted_by(counters, process, process_pointer(process, heaps + i * sizeof(heaps)));
    return total;
}

/* Returns the bytes that are left in its buffer. */
static uint64_t read_thread(const struct coreclr_byte_counters *counters,
                            const struct process *process, uint64_t thread, GArray *threads)
{
    uint64_t holder = counters->thread_locals < 0
                          ? thread
                          : process_pointer(process, thread + (uint64_t)counters->thread_locals);
    struct thread_bytes counted = {.context = holder + (uint64_t)counters->context};
    struct alloc_context context;

    if (!holder || !process_read(process, counted.context, &context, sizeof(context)))
        return 0;

    /* In the middle of a refill the two pointers are of different buffers. */
    uint64_t left =
        context.limit - context.next <= MAX_BUFFER_BYTES ? context.limit - context.next : 0;

    counted.bytes = context.small_bytes + context.large_bytes - MIN(left, context.small_bytes);
    g_array_append_val(threads, counted);
    return left;
}

bool coreclr_byte_counters_read(const struct coreclr_byte_counters *counters,
                                const struct process *process, GArray *threads, uint64_t *total)
{
    uint64_t store = process_pointer(process, counters->thread_store);
    uint64_t link = process_pointer(process, store + (uint64_t)counters->store_list);
    uint64_t granted = read_granted(counters, process);
    uint64_t left = process_pointer(process, counters->left_by_ended_threads);

    g_array_set_size(threads, 0);
    for (int seen = 0; seen < MAX_THREADS && process_read(process, link, &link, sizeof(link));
         seen++) {
        if (!link) {
            *total = granted - MIN(left, granted);
            return true;
        }
        left += read_thread(counters, process, link - (uint64_t)counters->thread_link, threads);
    }
    return false;
}
