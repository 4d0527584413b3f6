#include "monitors.h"

#include <allocbpf/error.h>

#define INDEX_MASK 0x7fffffff
#define ROW_BYTES 16
#define ROW_OBJECT 8
#define CANARY_OFFSET 0x28
#define TAG_MASK UINT64_C(7)

/* AwareLock::EnterEpilogHelper runs once spinning has failed. Of the two functions that look up a
 * monitor's object, it is the one that works out a duration. */
static bool may_be_waiter(struct cursor code, uint64_t address, const void *unused)
{
    static const uint8_t mask_and_shift[] = {0xff, 0xff, 0xff, 0x7f, 0x48, 0xc1};
    static const uint8_t divide[] = {0xf2, 0x0f, 0x5e};

    (void)address;
    (void)unused;
    return code.size && memmem(code.bytes, code.size, mask_and_shift, sizeof(mask_and_shift)) &&
           memmem(code.bytes, code.size, divide, sizeof(divide));
}

/* It reads the table's address, then its first argument's index, and masks that. */
static bool find_lookup(struct program *program, const struct function *function,
                        struct coreclr_monitors *monitors)
{
    for (size_t i = 2; i < function->count; i++) {
        const struct operand *mask = &function->code[i].second;
        struct value index = registers_address(program_registers(program, function, i - 1),
                                               &function->code[i - 1].second);

        if (mask->kind != OPERAND_IMMEDIATE || mask->value != INDEX_MASK ||
            index.kind != VALUE_SUM || index.origin != CPU_RDI)
            continue;
        *monitors = (struct coreclr_monitors){program_global_read(program, function, i - 2),
                                              (uint32_t)index.offset};
        return monitors->table;
    }
    return false;
}

static bool checks_canary(const struct instruction *branch)
{
    const struct operand *read = &branch[-2].second;

    return (branch->opcode == OP_JE || branch->opcode == OP_JNE) &&
           read->kind == OPERAND_THREAD_LOCAL && read->value == CANARY_OFFSET;
}

/* Every way out checks the stack's canary, and a probe on that branch is cheaper than a return
 * probe. */
static bool add_ends(struct runtime *runtime, const struct function *function, GError **error)
{
    const struct probe_site end = {.role = PROBE_MONITOR, .is_beginning = probe_constant(false)};
    size_t count = 0;

    for (size_t i = 2; i < function->count; i++) {
        if (!checks_canary(&function->code[i]))
            continue;
        if (!runtime_add_probe(runtime, runtime->managed->module, &function->code[i], &end, error))
            return false;
        count++;
    }
    return count || fail(error, ERROR_FAILED, "the end of a wait for a monitor was not found");
}

bool coreclr_add_monitor_sites(struct runtime *runtime, struct program *program,
                               struct coreclr_monitors *monitors, GError **error)
{
    const struct probe_site begin = {.role = PROBE_MONITOR,
                                     .is_beginning = probe_constant(true),
                                     .type = probe_constant(0),
                                     .subject.reg = CPU_RDI};
    g_autoptr(GPtrArray) functions = program_select(program, may_be_waiter, NULL);

    for (guint i = 0; i < functions->len; i++) {
        if (!find_lookup(program, functions->pdata[i], monitors))
            continue;
        monitors->table += runtime->managed->module->bias;
        return runtime_add_entry_probe(runtime, runtime->managed->module, functions->pdata[i],
                                       &begin, error) &&
               add_ends(runtime, functions->pdata[i], error);
    }
    return fail(error, ERROR_FAILED, "the place where it waits for a monitor was not found");
}

uint64_t coreclr_type_of_monitor(const struct coreclr_monitors *monitors,
                                 const struct process *process, uint64_t monitor)
{
    uint64_t index = process_uint(process, monitor + monitors->index_offset, 4) & INDEX_MASK;
    uint64_t row = process_pointer(process, monitors->table) + index * ROW_BYTES;

    return process_pointer(process, process_pointer(process, row + ROW_OBJECT)) & ~TAG_MASK;
}
