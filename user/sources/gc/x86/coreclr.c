/* Where .NET is asked for a GC, and where it records the heap's size. */
#include "coreclr/x86/collector.h"
#include "gc/gc_details_probes.h"

#include <allocbpf/error.h>

#define LEAST_REQUESTS 4
#define RECORDED_HEAP_SIZE 0xe0 /* in what GC.GetGCMemoryInfo reads of a collection */

static const char *reason_of(const struct runtime *runtime G_GNUC_UNUSED, uint64_t subject)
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

    return (uint32_t)subject < G_N_ELEMENTS(reasons) ? reasons[(uint32_t)subject] : "";
}

/* Every request goes to GarbageCollectGeneration(heap, generation, reason), on the thread that
 * makes it. GC.Collect calls that more than anything else. */
static bool add_request_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                              GError **error)
{
    const struct function *collect = coreclr_collector_method(collector, HEAP_COLLECT);
    const struct probe_point point = {.role = PROBE_GC_REQUEST, .subject.reg = ARG(2)};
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
                                   program_function(collector->program, callee), &point, error);
}

static bool add_heap_size_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                                GError **error)
{
    const struct function *end = coreclr_collector_hook(collector, false);

    for (size_t i = 0; end && i < end->count; i++) {
        const struct operand *field = &end->code[i].first;
        const struct probe_point point = {.role = PROBE_HEAP_SIZE,
                                          .subject = {field->reg, 1, .offset = field->value}};

        if (end->code[i].opcode == OP_MOV && field->kind == OPERAND_MEMORY &&
            field->size == sizeof(uint64_t) && field->value == RECORDED_HEAP_SIZE)
            return runtime_add_probe_after(runtime, collector->module, end, i, &point, error);
    }
    return fail(error, ERROR_FAILED, "the place where it records the heap's size was not found");
}

bool gc_details_find_in_coreclr(const struct runtime_code *code, GError **error)
{
    *(struct gc_reasons *)code->found = (struct gc_reasons){reason_of};
    return add_request_probe(code->runtime, code->collector, error) &&
           add_heap_size_probe(code->runtime, code->collector, error);
}
