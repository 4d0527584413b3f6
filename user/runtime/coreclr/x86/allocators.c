/* The runtime's side of an allocation: the functions that call the GC. */
#include "collector.h"

#include <allocbpf/error.h>

#define LEAST_AGREEING_ALLOCATORS 3

uint64_t coreclr_receiver_of(struct program *program, const struct function *function, size_t index)
{
    struct value receiver = program_registers(program, function, index)->of[CPU_RDI];
    bool is_global =
        receiver.kind == VALUE_LOAD && receiver.origin == CPU_NO_REGISTER && !receiver.addend;

    return is_global ? (uint64_t)receiver.offset : 0;
}

static uint64_t first_receiver(struct program *program, const struct function *function,
                               enum heap_slot slot)
{
    for (size_t i = 0; i < function->count; i++) {
        if (x86_calls_virtual(&function->code[i], slot))
            return coreclr_receiver_of(program, function, i);
    }
    return 0;
}

bool coreclr_find_gateway(struct program *program, struct coreclr_collector *collector,
                          GError **error)
{
    g_autoptr(GPtrArray) functions = program_select_virtual_callers(program, HEAP_STRESS);
    int found = 0;

    for (guint i = 0; i < functions->len; i++) {
        uint64_t heap = first_receiver(program, functions->pdata[i], HEAP_ALLOC);

        if (!heap || heap != first_receiver(program, functions->pdata[i], HEAP_STRESS))
            continue;
        *collector = (struct coreclr_collector){functions->pdata[i], heap};
        found++;
    }
    return found == 1 ||
           fail(error, ERROR_FAILED, "%d of its functions ask the GC for memory, not 1", found);
}

/* The thread's context, as `function` passes it to the GC. */
static struct value context_in(struct program *program, const struct function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        struct value context = program_registers(program, function, i)->of[CPU_RSI];

        if (x86_calls_virtual(&function->code[i], HEAP_STRESS) && context.kind &&
            context.origin == ORIGIN_THREAD_LOCAL)
            return context;
    }
    return (struct value){VALUE_UNKNOWN};
}

/* The first pointer that `function` stores through a thread-local one. */
static struct value noted_in(struct program *program, const struct function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *store = &function->code[i];
        struct value place = program_address(program, function, i, &store->first);

        if (store->opcode == OP_MOV && store->first.size == sizeof(uint64_t) &&
            store->second.kind == OPERAND_REGISTER && place.kind == VALUE_LOAD &&
            place.origin == ORIGIN_THREAD_LOCAL)
            return place;
    }
    return (struct value){VALUE_UNKNOWN};
}

typedef struct value question(struct program *program, const struct function *function);

/* Counts the functions that have an answer; gives 0 unless they all have the same. */
static int agree_on(struct program *program, const GPtrArray *functions, question *ask,
                    struct value *answer)
{
    int votes = 0;

    for (guint i = 0; i < functions->len; i++) {
        struct value value = ask(program, functions->pdata[i]);

        if (!value.kind)
            continue;
        if (votes++ && !value_equal(value, *answer))
            return 0;
        *answer = value;
    }
    return votes;
}

bool coreclr_find_type_argument(const struct runtime_code *code, struct probe_argument *type,
                                GError **error)
{
    g_autoptr(GPtrArray) functions =
        program_select_callers(code->program, code->collector->gateway->range.start);
    struct value place = {0}, context = {0};

    if (agree_on(code->program, functions, noted_in, &place) < LEAST_AGREEING_ALLOCATORS)
        return fail(error, ERROR_FAILED,
                    "its allocators do not agree on where an object's type is");
    g_ptr_array_add(functions, (void *)code->collector->gateway);
    if (!agree_on(code->program, functions, context_in, &context))
        return fail(error, ERROR_FAILED, "a thread's allocation context was not found");

    /* The context is a thread-local variable itself, or on .NET 8 a part of the Thread. */
    if (context.kind == VALUE_SUM)
        *type = (struct probe_argument){
            .loads = 2, .offset = place.offset - context.offset, .field = place.addend};
    else
        *type =
            (struct probe_argument){.loads = 1, .offset = (int64_t)place.addend - context.addend};
    return context.kind == VALUE_SUM || context.offset == place.offset ||
           fail(error, ERROR_FAILED, "a thread's allocation context is not where its type is");
}
