#include "collector.h"

#include <allocbpf/error.h>
#include <stddef.h>

/* What the collector usually takes for a buffer. It keeps the end of that beyond the limit. */
#define GRANT_BYTES (8192 + 32)
#define RESERVE_BYTES 24
#define MARGIN_BYTES 256

#define LARGE_GENERATION 3
#define STATE_RETRY 3
#define LARGE_CALLS 2 /* for the large object heap, and for the pinned one */
#define MAX_SETTER_INSTRUCTIONS 8

const struct function *coreclr_collector_method(const struct coreclr_collector *collector,
                                                enum heap_slot slot)
{
    uint64_t address =
        process_pointer(collector->process, collector->vtable + slot * sizeof(address));

    return program_function(collector->program, address - collector->module->bias);
}

static bool holds(const struct registers *registers, enum cpu_register reg, int64_t number)
{
    return value_is_constant(registers->of[reg]) && registers->of[reg].offset == number;
}

static bool is_context(struct value value, size_t field)
{
    return value_equal(value, (struct value){VALUE_SUM, CPU_RSI, .offset = (int64_t)field});
}

static bool has_known_interface(const struct coreclr_collector *collector)
{
    const struct function *getter = coreclr_collector_method(collector, HEAP_MAX_GENERATION);
    const struct function *setter = coreclr_collector_method(collector, HEAP_SET_IN_PROGRESS);

    return getter && getter->count && setter && setter->count <= MAX_SETTER_INSTRUCTIONS &&
           holds(program_registers(collector->program, getter, getter->count - 1), CPU_RAX,
                 MAX_GENERATION);
}

/* Alloc is also called for objects that fit, so the probe is on its call for more space, which it
 * repeats for as long as it is told to. The server's has its heap as one more argument. */
static bool is_refill(const struct registers *registers, const struct instruction *call,
                      struct probe_site *site)
{
    bool is_first = is_context(registers->of[CPU_RDI], 0);

    site->context.reg = is_first ? CPU_RDI : CPU_RSI;
    site->size.reg = is_first ? CPU_RSI : CPU_RDX;
    return call[0].opcode == OP_CALL && call[1].opcode == OP_CMP &&
           call[1].second.kind == OPERAND_IMMEDIATE && call[1].second.value == STATE_RETRY &&
           is_context(registers->of[site->context.reg], 0) &&
           holds(registers, is_first ? CPU_RCX : CPU_R8, 0);
}

/* When that call has ended for good, the context's pointer is where the object will be. */
static bool add_placed_site(struct runtime *runtime, const struct coreclr_collector *collector,
                            const struct function *alloc, size_t call, GError **error)
{
    size_t repeat = call + 2;
    const struct probe_site site = {
        .role = PROBE_PLACED_SMALL,
        .subject = {repeat < alloc->count
                        ? registers_holder(program_registers(collector->program, alloc, repeat),
                                           CPU_RSI)
                        : CPU_NO_REGISTER,
                    .loads = 1, .offset = offsetof(struct alloc_context, next)},
    };

    if (site.subject.reg == CPU_NO_REGISTER || alloc->code[repeat].opcode != OP_JE)
        return fail(error, ERROR_FAILED, "the place of a new buffer was not found");
    return runtime_add_probe_after(runtime, collector->module, alloc, repeat, &site, error);
}

static bool add_refill_site(struct runtime *runtime, const struct coreclr_collector *collector,
                            const struct function *alloc, struct probe_argument type,
                            GError **error)
{
    struct probe_site site = {
        .role = PROBE_REFILL,
        .type = type,
        .buffer_start_offset = offsetof(struct alloc_context, limit),
        .buffer_start_before = GRANT_BYTES - RESERVE_BYTES + MARGIN_BYTES,
        .buffer_next_offset = offsetof(struct alloc_context, next),
    };
    int found = 0;

    for (size_t i = 0; i + 1 < alloc->count; i++) {
        if (!is_refill(program_registers(collector->program, alloc, i), &alloc->code[i], &site))
            continue;
        site.type.reg = site.context.reg;
        if (!runtime_add_probe(runtime, collector->module, &alloc->code[i], &site, error) ||
            (runtime->uses & RUNTIME_FOR_LIFETIMES &&
             !add_placed_site(runtime, collector, alloc, i, error)))
            return false;
        found++;
    }
    runtime->buffer_bytes = GRANT_BYTES - RESERVE_BYTES;
    runtime->buffer_margin_bytes = MARGIN_BYTES;
    runtime->buffer_next_offset = (uint32_t)site.buffer_next_offset;
    return found == 1 ||
           fail(error, ERROR_FAILED, "its collector has %d calls for a new buffer, not 1", found);
}

/* A large object's space is asked for with some padding. Its own size is in the register that is
 * added to the context's count afterwards, and that lives through the call. */
static enum cpu_register find_large_size(struct program *program, const struct function *alloc)
{
    const unsigned kept =
        1U << CPU_RBX | 1U << CPU_R12 | 1U << CPU_R13 | 1U << CPU_R14 | 1U << CPU_R15;

    for (size_t i = 0; i < alloc->count; i++) {
        const struct instruction *add = &alloc->code[i];

        if (add->opcode == OP_ADD && add->second.kind == OPERAND_REGISTER &&
            kept & 1U << add->second.reg &&
            is_context(registers_address(program_registers(program, alloc, i), &add->first),
                       offsetof(struct alloc_context, large_bytes)))
            return add->second.reg;
    }
    return CPU_NO_REGISTER;
}

static uint64_t find_large_callee(struct program *program, const struct function *alloc)
{
    for (size_t i = 0; i < alloc->count; i++) {
        if (alloc->code[i].opcode == OP_CALL &&
            holds(program_registers(program, alloc, i), CPU_RCX, LARGE_GENERATION))
            return x86_target(&alloc->code[i]);
    }
    return 0;
}

static bool add_large_sites(struct runtime *runtime, const struct coreclr_collector *collector,
                            const struct function *alloc, struct probe_argument type,
                            GError **error)
{
    struct probe_site site = {
        .role = PROBE_LARGE, .type = type, .size.reg = find_large_size(collector->program, alloc)};
    uint64_t callee = find_large_callee(collector->program, alloc);
    int found = 0;

    for (size_t i = 0; callee && site.size.reg != CPU_NO_REGISTER && i + 1 < alloc->count; i++) {
        const struct registers *registers = program_registers(collector->program, alloc, i);

        site.context.reg = site.type.reg = registers_holder(registers, CPU_RSI);
        if (x86_target(&alloc->code[i]) != callee || site.context.reg == CPU_NO_REGISTER ||
            is_refill(registers, &alloc->code[i], &(struct probe_site){0}))
            continue;
        if (!runtime_add_probe(runtime, collector->module, &alloc->code[i], &site, error))
            return false;
        found++;
    }
    return found == LARGE_CALLS ||
           fail(error, ERROR_FAILED, "its collector has %d calls for a large object, not %d", found,
                LARGE_CALLS);
}

uint64_t coreclr_collector_global(const struct coreclr_collector *collector, enum heap_slot getter)
{
    return program_first_global_read(collector->program,
                                     coreclr_collector_method(collector, getter));
}

/* Each kind of collector has its own two. They write the generation to the stress log. */
const struct function *coreclr_collector_hook(const struct coreclr_collector *collector,
                                              bool is_beginning)
{
    g_autoptr(GPtrArray) loggers =
        program_select_by_text(collector->program, is_beginning ? "= BEGINGC %" : "= ENDGC %");
    uint64_t generation = coreclr_collector_global(collector, HEAP_CONDEMNED_GENERATION);

    for (guint f = 0; generation && f < loggers->len; f++) {
        const struct function *logger = loggers->pdata[f];

        for (size_t i = 0; i < logger->count; i++) {
            if (program_global_read(collector->program, logger, i) == generation)
                return logger;
        }
    }
    return NULL;
}

static bool add_collection_site(struct runtime *runtime, const struct coreclr_collector *collector,
                                bool is_beginning, GError **error)
{
    const struct function *hook = coreclr_collector_hook(collector, is_beginning);
    const struct probe_site site = {
        .role = PROBE_GC,
        .is_beginning = probe_constant(is_beginning),
        .generation = probe_global(collector->module,
                                   coreclr_collector_global(collector, HEAP_CONDEMNED_GENERATION)),
    };

    if (!hook)
        return fail(error, ERROR_FAILED, "the %s of a collection was not found",
                    is_beginning ? "start" : "end");
    return runtime_add_entry_probe(runtime, collector->module, hook, &site, error);
}

static bool add_pause_site(struct runtime *runtime, const struct coreclr_collector *collector,
                           GError **error)
{
    const struct probe_site site = {
        .role = PROBE_GC,
        .is_pause = true,
        .is_beginning.reg = CPU_RSI,
        .generation.reg = CPU_NO_REGISTER,
    };

    return runtime_add_entry_probe(runtime, collector->module,
                                   coreclr_collector_method(collector, HEAP_SET_IN_PROGRESS), &site,
                                   error);
}

/* Whatever a helper does not make itself comes to Alloc(heap, context, size, flags). */
static bool add_exact_site(struct runtime *runtime, const struct coreclr_collector *collector,
                           const struct function *alloc, struct probe_argument type, GError **error)
{
    struct probe_site site = {.role = PROBE_EXACT, .type = type, .size.reg = CPU_RDX};
    size_t entry = alloc->count > 1 && alloc->code[0].opcode == OP_NOP;

    site.type.reg = CPU_RSI;
    if (alloc->code[entry].opcode != OP_PUSH)
        return fail(error, ERROR_FAILED, "its collector's Alloc does not begin with a push");
    return runtime_add_probe(runtime, collector->module, &alloc->code[entry], &site, error);
}

bool coreclr_add_collector_sites(struct runtime *runtime, const struct coreclr_collector *collector,
                                 struct probe_argument type, GError **error)
{
    const struct function *alloc = coreclr_collector_method(collector, HEAP_ALLOC);

    if (!alloc || !has_known_interface(collector))
        return fail(error, ERROR_FAILED, "its collector, in %s, does not have the known methods",
                    collector->module->name);
    runtime->large_object_bytes = LARGE_OBJECT_BYTES;
    runtime->oldest_generation = MAX_GENERATION;
    return add_refill_site(runtime, collector, alloc, type, error) &&
           add_large_sites(runtime, collector, alloc, type, error) &&
           (!(runtime->uses & RUNTIME_FOR_EXACT) ||
            add_exact_site(runtime, collector, alloc, type, error)) &&
           add_pause_site(runtime, collector, error) &&
           add_collection_site(runtime, collector, true, error) &&
           add_collection_site(runtime, collector, false, error);
}
