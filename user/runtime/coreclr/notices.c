#include "notices.h"

#include <allocbpf/error.h>

#define LEAST_REQUESTS 4
#define RECORDED_HEAP_SIZE 0xe0 /* in what GC.GetGCMemoryInfo reads of a collection */
#define CONFIG_METHOD 8         /* in a PrepareCodeConfig */

const char *coreclr_reason_of(const struct runtime *runtime, uint64_t subject)
{
    static const char *const reasons[] = {
        "small allocation",
        "induced",
        "low memory",
        "",
        "large allocation",
        "out of space for small objects",
        "out of space for large objects",
        "induced, not forced",
        "stress",
        "low memory, blocking",
        "induced, compacting",
        "low memory on the host",
        "provisional mode",
        "low memory on the host, blocking",
        "background tuning",
        "background tuning for large objects",
        "background stepping",
        "induced, aggressive",
    };

    (void)runtime;
    return (uint32_t)subject < G_N_ELEMENTS(reasons) ? reasons[(uint32_t)subject] : "";
}

/* Every request goes to GarbageCollectGeneration(heap, generation, reason), on the thread that
 * makes it. GC.Collect calls that more than anything else. */
static bool add_request_site(struct runtime *runtime, const struct coreclr_collector *collector,
                             GError **error)
{
    const struct function *collect = coreclr_collector_method(collector, HEAP_COLLECT);
    const struct probe_site site = {.role = PROBE_GC_REQUEST, .subject.reg = CPU_RDX};
    size_t most = 0;
    uint64_t callee = 0;

    for (size_t i = 0; collect && i < collect->count; i++) {
        uint64_t target = collect->code[i].opcode == OP_CALL ? x86_target(&collect->code[i]) : 0;
        size_t calls = target ? function_calls_to(collect, target) : 0;

        callee = calls > most ? target : callee;
        most = MAX(most, calls);
    }
    if (most < LEAST_REQUESTS)
        return fail(error, ERROR_FAILED, "the place where a collection is asked for was not found");
    return runtime_add_entry_probe(runtime, collector->module,
                                   program_function(collector->program, callee), &site, error);
}

static bool add_heap_size_site(struct runtime *runtime, const struct coreclr_collector *collector,
                               GError **error)
{
    const struct function *end = coreclr_collector_hook(collector, false);

    for (size_t i = 0; end && i < end->count; i++) {
        const struct operand *field = &end->code[i].first;
        const struct probe_site site = {.role = PROBE_HEAP_SIZE,
                                        .subject = {field->reg, 1, .offset = field->value}};

        if (end->code[i].opcode == OP_MOV && field->kind == OPERAND_MEMORY &&
            field->size == sizeof(uint64_t) && field->value == RECORDED_HEAP_SIZE)
            return runtime_add_probe_after(runtime, collector->module, end, i, &site, error);
    }
    return fail(error, ERROR_FAILED, "the place where it records the heap's size was not found");
}

/* One function runs the JIT for a PrepareCodeConfig, and then adds one to the count that
 * JitInfo.GetCompiledMethodCount returns. */
static bool add_jit_sites(struct runtime *runtime, struct program *program, GError **error)
{
    const struct module *module = runtime->managed->module;
    const struct probe_site begin = {.role = PROBE_JIT,
                                     .is_beginning = probe_constant(true),
                                     .subject = {CPU_RDI, 1, .offset = CONFIG_METHOD}};
    const struct probe_site end = {
        .role = PROBE_JIT, .is_beginning = probe_constant(false), .subject = probe_constant(0)};
    uint64_t count = program_first_global_read(
        program, program_function_listed(program, "GetCompiledMethodCount", FCALL_FROM_NAME));
    g_autoptr(GPtrArray) functions = program_select_by_global(program, count);

    for (guint f = 0; f < functions->len; f++) {
        const struct function *function = functions->pdata[f];

        for (size_t i = 0; i < function->count; i++) {
            if (function->code[i].opcode == OP_OTHER &&
                x86_global(&function->code[i].first) == count)
                return runtime_add_entry_probe(runtime, module, function, &begin, error) &&
                       runtime_add_probe_after(runtime, module, function, i, &end, error);
        }
    }
    return fail(error, ERROR_FAILED, "the place where it compiles a method was not found");
}

static const struct function *callee_at(struct program *program, const struct function *function,
                                        size_t index)
{
    const struct instruction *call = &function->code[index];

    return call->opcode == OP_CALL ? program_function(program, x86_target(call)) : NULL;
}

/* The first of `function`'s callees that calls `setter`. Any of the three may be NULL. */
static const struct function *way_to(struct program *program, const struct function *function,
                                     const struct function *setter)
{
    for (size_t i = 0; function && setter && i < function->count; i++) {
        const struct function *callee = callee_at(program, function, i);

        if (callee && function_calls_to(callee, setter->range.start))
            return callee;
    }
    return NULL;
}

/* From .NET 9 on the setter is passed over when an object is thrown again. Its caller,
 * SafeSetThrowables, runs whenever SfiInit begins the search for a handler. */
static bool add_throw_site(struct runtime *runtime, struct program *program, GError **error)
{
    const struct probe_site site = {.role = PROBE_THROW, .subject.reg = CPU_RSI};
    const struct function *setter =
        program_function_with_text(program, "in Thread::SetLastThrownObject");
    const struct function *search = program_function_listed(program, "SfiInit", QCALL_FROM_NAME);
    const struct function *place = search ? way_to(program, search, setter) : setter;

    for (size_t i = 0; search && !place && i < search->count; i++)
        place = way_to(program, callee_at(program, search, i), setter);
    if (!place)
        return fail(error, ERROR_FAILED, "the place where it throws was not found");
    return runtime_add_entry_probe(runtime, runtime->managed->module, place, &site, error);
}

bool coreclr_add_notice_sites(struct runtime *runtime, struct program *program,
                              const struct coreclr_collector *collector, GError **error)
{
    return (!(runtime->modes & MODE_GC) || (add_request_site(runtime, collector, error) &&
                                            add_heap_size_site(runtime, collector, error))) &&
           (!(runtime->modes & MODE_JIT) || add_jit_sites(runtime, program, error)) &&
           (!(runtime->modes & MODE_EXCEPTIONS) || add_throw_site(runtime, program, error));
}
