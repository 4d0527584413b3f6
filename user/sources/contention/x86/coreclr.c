/* Where .NET waits for a monitor. */
#include "contention/monitor_probes.h"
#include "coreclr/x86/collector.h"

#include <allocbpf/error.h>

#define CANARY_OFFSET 0x28
#define OWNER_BEFORE_INDEX 12 /* m_HoldingOSThreadId, in an AwareLock */

/* AwareLock::EnterEpilogHelper runs once spinning has failed. Of the two functions that look up a
 * monitor's object, it is the one that works out a duration. */
static bool may_be_waiter(struct cursor code, uint64_t address G_GNUC_UNUSED,
                          const void *unused G_GNUC_UNUSED)
{
    static const uint8_t mask_and_shift[] = {0xff, 0xff, 0xff, 0x7f, 0x48, 0xc1};
    static const uint8_t divide[] = {0xf2, 0x0f, 0x5e};

    return code.size && memmem(code.bytes, code.size, mask_and_shift, sizeof(mask_and_shift)) &&
           memmem(code.bytes, code.size, divide, sizeof(divide));
}

/* It reads the table's address, then its first argument's index, and masks that. */
static bool find_lookup(struct program *program, const struct function *function,
                        struct sync_table *table)
{
    for (size_t i = 2; i < function->count; i++) {
        const struct operand *mask = &function->code[i].second;
        struct value index = registers_address(program_registers(program, function, i - 1),
                                               &function->code[i - 1].second);

        if (mask->kind != OPERAND_IMMEDIATE || mask->value != SYNC_INDEX_MASK ||
            index.kind != VALUE_SUM || index.origin != ARG(0))
            continue;
        *table = (struct sync_table){program_global_read(program, function, i - 2),
                                     (uint32_t)index.offset};
        return table->address;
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
    const struct probe_point end = {.role = PROBE_WAIT_END};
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

bool monitor_find_in_coreclr(const struct runtime_code *code, GError **error)
{
    struct probe_point begin = {
        .role = PROBE_WAIT_BEGIN, .type = probe_constant(0), .subject.reg = ARG(0)};
    struct sync_table *table = code->found;
    g_autoptr(GPtrArray) functions = program_select(code->program, may_be_waiter, NULL);

    for (guint i = 0; i < functions->len; i++) {
        if (!find_lookup(code->program, functions->pdata[i], table))
            continue;
        table->address += code->module->bias;
        begin.context = (struct probe_argument){
            ARG(0), 1, .offset = (int64_t)table->index_offset - OWNER_BEFORE_INDEX};
        return runtime_add_entry_probe(code->runtime, code->module, functions->pdata[i], &begin,
                                       error) &&
               add_ends(code->runtime, functions->pdata[i], error);
    }
    return fail(error, ERROR_FAILED, "the place where it waits for a monitor was not found");
}
