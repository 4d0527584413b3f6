/* The GC's side of an allocation, and the steps of a GC. */
#include "collector.h"

#include <allocbpf/error.h>
#include <stddef.h>

/* What the GC usually takes for a buffer. It keeps the end of that beyond the limit. */
#define GRANT_BYTES (8192 + 32)
#define RESERVE_BYTES 24
#define MARGIN_BYTES 256

#define STATE_RETRY 3
#define PAUSE_START_BEFORE_SUM 16
#define MAX_SETTER_INSTRUCTIONS 8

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
                      struct probe_point *point)
{
    bool is_first = is_context(registers->of[CPU_RDI], 0);

    point->context.reg = is_first ? CPU_RDI : CPU_RSI;
    point->size.reg = is_first ? CPU_RSI : CPU_RDX;
    return call[0].opcode == OP_CALL && call[1].opcode == OP_CMP &&
           call[1].second.kind == OPERAND_IMMEDIATE && call[1].second.value == STATE_RETRY &&
           is_context(registers->of[point->context.reg], 0) &&
           holds(registers, is_first ? CPU_RCX : CPU_R8, 0);
}

/* When that call has ended for good, the context's pointer is where the object will be. */
static bool add_placed_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                             const struct function *alloc, size_t call, GError **error)
{
    size_t repeat = call + 2;
    const struct probe_point point = {
        .role = PROBE_PLACED_SMALL,
        .subject = {repeat < alloc->count
                        ? registers_holder(program_registers(collector->program, alloc, repeat),
                                           CPU_RSI)
                        : CPU_NO_REGISTER,
                    .loads = 1, .offset = offsetof(struct alloc_context, next)},
    };

    if (point.subject.reg == CPU_NO_REGISTER || alloc->code[repeat].opcode != OP_JE)
        return fail(error, ERROR_FAILED, "the place of a new buffer was not found");
    return runtime_add_probe_after(runtime, collector->module, alloc, repeat, &point, error);
}

static struct probe_point buffer_point(enum probe_role role)
{
    return (struct probe_point){
        .role = role,
        .buffer_start_offset = offsetof(struct alloc_context, limit),
        .buffer_start_before = GRANT_BYTES - RESERVE_BYTES + MARGIN_BYTES,
        .buffer_next_offset = offsetof(struct alloc_context, next),
    };
}

static bool add_refill_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                             const struct function *alloc, struct probe_argument type,
                             GError **error)
{
    struct probe_point point = buffer_point(PROBE_REFILL);
    int found = 0;

    point.type = type;
    for (size_t i = 0; i + 1 < alloc->count; i++) {
        if (!is_refill(program_registers(collector->program, alloc, i), &alloc->code[i], &point))
            continue;
        point.type.reg = point.context.reg;
        if (!runtime_add_probe(runtime, collector->module, &alloc->code[i], &point, error) ||
            (runtime->modes & MODE_LIFETIME &&
             !add_placed_probe(runtime, collector, alloc, i, error)))
            return false;
        found++;
    }
    runtime->buffer_bytes = GRANT_BYTES - RESERVE_BYTES;
    runtime->buffer_margin_bytes = MARGIN_BYTES;
    runtime->buffer_next_offset = (uint32_t)point.buffer_next_offset;
    return found == 1 ||
           fail(error, ERROR_FAILED, "its GC has %d calls for a new buffer, not 1", found);
}

/* The index of the instruction that adds a large or pinned object's size to its context's count. */
static size_t find_large_count(struct program *program, const struct function *alloc)
{
    for (size_t i = 0; i < alloc->count; i++) {
        const struct instruction *add = &alloc->code[i];

        if (add->opcode == OP_ADD && add->second.kind == OPERAND_REGISTER &&
            is_context(program_address(program, alloc, i, &add->first),
                       offsetof(struct alloc_context, large_bytes)))
            return i;
    }
    return 0;
}

/* Such an object is counted once there is memory for it. Small objects may share the code after
 * that, so the probes are on the jumps that lead there. */
static bool add_large_probes(struct runtime *runtime, const struct coreclr_collector *collector,
                             const struct function *alloc, struct probe_argument type,
                             GError **error)
{
    const struct instruction *code = alloc->code;
    size_t add = find_large_count(collector->program, alloc), first = add;
    struct probe_point point = {.type = type, .size.reg = code[add].second.reg};

    while (first && code[first - 1].opcode == OP_MOV &&
           !(code[first - 1].written & 1U << point.size.reg))
        first--;
    if (!first || !x86_is_jump(&code[first - 1]))
        return fail(error, ERROR_FAILED, "its GC's count of large objects was not found");
    for (size_t i = 0; i < alloc->count; i++) {
        uint64_t target = x86_target(&code[i]);
        bool is_taken = target >= code[first].address && target <= code[add].address;

        if (!is_taken && (i + 1 != first || code[i].opcode == OP_JMP))
            continue;
        point.context.reg = point.type.reg =
            registers_holder(program_registers(collector->program, alloc, i), CPU_RSI);
        if (point.context.reg == CPU_NO_REGISTER || !probe_on_way(&point, &code[i], is_taken))
            return fail(error, ERROR_FAILED, "its GC's test of a large object is unknown");
        point.role = runtime->modes & MODE_EXACT ? PROBE_EXACT : PROBE_LARGE;
        if (!runtime_add_probe(runtime, collector->module, &code[i], &point, error))
            return false;
    }
    return true;
}

/* The workstation and the server GC each have their own two. They write the generation to the
 * stress log. */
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

static bool add_collection_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                                 bool is_beginning, GError **error)
{
    const struct function *hook = coreclr_collector_hook(collector, is_beginning);
    const struct probe_point point = {
        .role = PROBE_GC,
        .is_beginning = probe_constant(is_beginning),
        .generation = probe_global(collector->module,
                                   coreclr_collector_global(collector, HEAP_CONDEMNED_GENERATION)),
    };

    if (!hook)
        return fail(error, ERROR_FAILED, "the %s of a GC was not found",
                    is_beginning ? "start" : "end");
    return runtime_add_entry_probe(runtime, collector->module, hook, &point, error);
}

/* The global from which the GC times a pause, or 0. It is declared just before their sum. */
static uint64_t find_pause_start(const struct coreclr_collector *collector)
{
    uint64_t sum = coreclr_collector_global(collector, HEAP_TOTAL_PAUSE_DURATION);
    uint64_t start = sum ? sum - PAUSE_START_BEFORE_SUM : 0;
    g_autoptr(GPtrArray) users = program_select_by_global(collector->program, start);

    for (guint f = 0; f < users->len; f++) {
        const struct function *user = users->pdata[f];

        for (size_t i = 0; i < user->count; i++) {
            if (user->code[i].opcode == OP_SUB && x86_global(&user->code[i].second) == start)
                return start;
        }
    }
    return 0;
}

static bool add_pause_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                            GError **error)
{
    uint64_t start = find_pause_start(collector);
    const struct probe_point point = {
        .role = PROBE_GC,
        .is_pause = true,
        .is_beginning.reg = CPU_RSI,
        .generation.reg = CPU_NO_REGISTER,
        .has_subject = start != 0,
        .subject = probe_global(collector->module, start),
    };

    return runtime_add_entry_probe(runtime, collector->module,
                                   coreclr_collector_method(collector, HEAP_SET_IN_PROGRESS),
                                   &point, error);
}

/* A small object that no helper makes comes to Alloc(heap, context, size, flags). That compares its
 * end with the limit, and if it does not fit, puts the pointer back and asks for more space. */
static bool add_exact_probe(struct runtime *runtime, const struct coreclr_collector *collector,
                            const struct function *alloc, struct probe_argument type,
                            GError **error)
{
    int found = 0;

    for (size_t i = 1; i + 1 < alloc->count; i++) {
        const struct instruction *compare = &alloc->code[i - 1], *undo = &alloc->code[i + 1];
        const struct registers *registers = program_registers(collector->program, alloc, i);
        struct probe_point point = {
            .role = PROBE_EXACT,
            .type = type,
            .size.reg = registers_holder(registers, CPU_RDX),
        };

        point.type.reg = registers_holder(registers, CPU_RSI);
        if (compare->opcode != OP_CMP || alloc->code[i].opcode != OP_JBE ||
            !is_context(registers_address(registers, &compare->second),
                        offsetof(struct alloc_context, limit)) ||
            undo->opcode != OP_MOV ||
            !is_context(registers_address(registers, &undo->first),
                        offsetof(struct alloc_context, next)) ||
            point.size.reg == CPU_NO_REGISTER || point.type.reg == CPU_NO_REGISTER)
            continue;
        probe_on_way(&point, &alloc->code[i], true);
        if (!runtime_add_probe(runtime, collector->module, &alloc->code[i], &point, error))
            return false;
        found++;
    }
    return found == 1 || fail(error, ERROR_FAILED,
                              "its GC tests whether an object fits in %d places, not 1", found);
}

bool coreclr_add_collector_probes(const struct runtime_code *code, GError **error)
{
    const struct coreclr_collector *collector = code->collector;
    const struct function *alloc = coreclr_collector_method(collector, HEAP_ALLOC);
    struct runtime *runtime = code->runtime;
    struct probe_argument type;

    if (!coreclr_find_type_argument(code, &type, error))
        return false;
    if (!alloc || !has_known_interface(collector))
        return fail(error, ERROR_FAILED, "its GC, in %s, does not have the known methods",
                    collector->module->name);
    runtime->large_object_bytes = LARGE_OBJECT_BYTES;
    runtime->oldest_generation = MAX_GENERATION;
    coreclr_add_thread_end_probes(code, buffer_point(PROBE_THREAD_END));
    return add_refill_probe(runtime, collector, alloc, type, error) &&
           add_large_probes(runtime, collector, alloc, type, error) &&
           (!(runtime->modes & MODE_EXACT) ||
            add_exact_probe(runtime, collector, alloc, type, error)) &&
           add_pause_probe(runtime, collector, error) &&
           add_collection_probe(runtime, collector, true, error) &&
           add_collection_probe(runtime, collector, false, error);
}
