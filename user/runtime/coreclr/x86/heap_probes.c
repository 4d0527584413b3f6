/* What tracking objects needs from the runtime's code: their addresses when they are made, the
 * place where a GC can wait, and the globals that lead to its tables. */
#include "collector.h"

#include <allocbpf/error.h>

/* In the GC's settings, from the generation that it is collecting. */
#define SETTINGS_COMPACTS_LARGE 12
#define SETTINGS_LATENCY_MODE 56

/* GC.GetGeneration tests an address against the heap's two bounds, shifts it by a global byte, and
 * looks it up in a table. */
static bool find_globals(const struct coreclr_collector *collector, struct coreclr_regions *regions)
{
    const struct function *lookup = coreclr_collector_method(collector, HEAP_WHICH_GENERATION);
    uint64_t bias = collector->module->bias;
    uint64_t settings = coreclr_collector_global(collector, HEAP_CONDEMNED_GENERATION);
    size_t bounds = 0, reads = 0;

    for (size_t i = 0; lookup && i < lookup->count; i++) {
        const struct instruction *instruction = &lookup->code[i];
        uint64_t global = x86_global(&instruction->second);

        if (instruction->opcode == OP_CALL)
            return false;
        if (global && instruction->opcode == OP_LEA)
            regions->globals.bounds[bounds++ % 2] = bias + global;
        else if (global && instruction->second.size == 1)
            regions->globals.shift = bias + global;
        else if (global)
            regions->globals.generations = bias + global;
        reads += global != 0;
    }
    regions->globals.compacts_large = bias + settings + SETTINGS_COMPACTS_LARGE;
    return bounds == 2 && reads == 4 && regions->globals.shift && regions->globals.generations &&
           coreclr_collector_global(collector, HEAP_LATENCY_MODE) ==
               settings + SETTINGS_LATENCY_MODE;
}

static bool add_exact_probes(const struct runtime_code *code, GError **error)
{
    const struct function *gateway = code->collector->gateway;
    const struct probe_point point = {.role = PROBE_PLACED_EXACT, .subject.reg = CPU_RAX};

    for (size_t i = 0; code->runtime->modes & MODE_EXACT && i < gateway->count; i++) {
        if (x86_calls_virtual(&gateway->code[i], HEAP_ALLOC) &&
            !runtime_add_probe_after(code->runtime, code->module, gateway, i, &point, error))
            return false;
    }
    return true;
}

/* The runtime's table of locks refers to objects weakly. So one thread of every GC scans
 * it once all marking is over, and once more while addresses are being updated. */
static bool add_hold_probe(const struct runtime_code *code, GError **error)
{
    const struct function *scan =
        program_function_with_text(code->program, "GCWeakPtrScan starting");
    const struct probe_point point = {
        .role = PROBE_HEAP,
        .is_beginning = {CPU_RDX, 1, .offset = SCAN_CONTEXT_IS_MARKING},
        .subject = probe_constant(0),
    };

    if (!scan)
        return fail(error, ERROR_FAILED, "the end of a GC's marking was not found");
    return runtime_add_entry_probe(code->runtime, code->module, scan, &point, error);
}

bool coreclr_add_heap_probes(const struct runtime_code *code, struct coreclr_regions *regions,
                             GError **error)
{
    const struct coreclr_collector *collector = code->collector;
    const struct probe_point large = {.role = PROBE_PLACED_LARGE, .subject.reg = CPU_RSI};

    if (!find_globals(collector, regions))
        return fail(error, ERROR_FAILED,
                    "--lifetime needs a heap of regions, as the default GC has, and the one "
                    "in %s has none",
                    collector->module->name);
    return runtime_add_entry_probe(code->runtime, collector->module,
                                   coreclr_collector_method(collector, HEAP_PUBLISH_OBJECT), &large,
                                   error) &&
           add_exact_probes(code, error) && add_hold_probe(code, error);
}

void coreclr_add_move_probe(const struct runtime_code *code, struct coreclr_regions *regions)
{
    if (!find_globals(code->collector, regions) || !add_hold_probe(code, NULL))
        *regions = (struct coreclr_regions){0};
}
