/* Where SGen keeps its counts of bytes, from the code that adds to them. */
#include "guards.h"

/* If the callee is one instruction with that opcode and a return, the global that it names. */
static uint64_t global_of_one_liner(struct program *program, const struct instruction *call,
                                    enum opcode opcode)
{
    const struct function *callee = program_function(program, x86_target(call));

    if (call->opcode != OP_CALL || !callee || callee->count < 2 || callee->count > 3)
        return 0;

    const struct instruction *last = &callee->code[callee->count - 1], *work = last - 1;

    if (last->opcode != OP_RET || work->opcode != opcode)
        return 0;
    return x86_global(opcode == OP_LEA ? &work->second : &work->first);
}

static bool is_field(const struct operand *operand, uint32_t offset)
{
    return operand->kind == OPERAND_MEMORY && operand->reg != CPU_RSP && operand->value == offset;
}

/* Keeps `found` if it is the first answer, and spoils the answer if it is another one. */
static void agree(uint64_t *answer, uint64_t found)
{
    if (found)
        *answer = !*answer || *answer == found ? found : UINT64_MAX;
}

/* The call with which a thread that ends passes on its count. */
struct thread_end {
    const struct instruction *call;
    enum cpu_register context;
};

/* At a GC, sgen_clear_tlabs gets the list of threads and adds each one's buffer to its
 * count. A thread that ends passes its count to a function that adds it to a global. */
static void look_at(struct program *program, const struct function *function,
                    struct mono_byte_counters *counters, GArray *ends)
{
    uint32_t count = counters->thread.retired_bytes;
    uint64_t list = 0;
    enum cpu_register context = CPU_NO_REGISTER; /* whose count is the first argument */
    bool has_read_buffer = false;

    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *instruction = &function->code[i];

        has_read_buffer |= is_field(&instruction->second, counters->thread.buffer_next);
        if (instruction->opcode == OP_MOV && is_field(&instruction->first, count) &&
            has_read_buffer)
            agree(&counters->thread_list, list);
        if (instruction->written & 1U << CPU_RDI && instruction->opcode == OP_MOV &&
            is_field(&instruction->second, count))
            context = instruction->second.reg;
        else if (instruction->opcode != OP_CALL &&
                 instruction->written & (1U << CPU_RDI | 1U << context))
            context = CPU_NO_REGISTER;
        if (instruction->opcode != OP_CALL)
            continue;

        uint64_t sum =
            context == CPU_NO_REGISTER ? 0 : global_of_one_liner(program, instruction, OP_ADD);

        list = global_of_one_liner(program, instruction, OP_LEA);
        agree(&counters->bytes_of_ended_threads, sum);
        if (sum && context != CPU_RDI)
            g_array_append_vals(ends, &(struct thread_end){instruction, context}, 1);
        context = CPU_NO_REGISTER;
        has_read_buffer = false;
    }
}

static bool add_end_probes(struct runtime *runtime, const struct sgen_thread_layout *thread,
                           const GArray *ends)
{
    for (guint i = 0; i < ends->len; i++) {
        const struct thread_end *end = &g_array_index(ends, struct thread_end, i);
        const struct probe_point point = {
            .role = PROBE_THREAD_END,
            .context.reg = end->context,
            .buffer_start_offset = (int16_t)thread->buffer_start,
            .buffer_next_offset = (int16_t)thread->buffer_next,
            .is_buffer_uncounted = true,
        };

        if (!runtime_add_probe(runtime, runtime->managed->module, end->call, &point, NULL))
            return false;
    }
    return ends->len > 0;
}

static bool is_answer(uint64_t address)
{
    return address && address != UINT64_MAX;
}

bool mono_byte_counters_find(const struct runtime_code *code, struct mono_byte_counters *counters)
{
    const struct sgen_thread_layout *thread = &counters->thread;

    if (thread->retired_bytes <= thread->buffer_next ||
        thread->retired_bytes + 8 - thread->buffer_start > MAX_FIELD_SPAN)
        return false;

    g_autoptr(GPtrArray) functions = program_select_by_bytes(code->program, &thread->retired_bytes,
                                                             sizeof(thread->retired_bytes));
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(struct thread_end));

    for (guint i = 0; i < functions->len; i++)
        look_at(code->program, functions->pdata[i], counters, ends);
    if (!is_answer(counters->thread_list) || !is_answer(counters->bytes_of_ended_threads))
        return false;
    counters->thread_list += code->module->bias;
    counters->bytes_of_ended_threads += code->module->bias;
    return add_end_probes(code->runtime, thread, ends);
}
