/* Where .NET throws. */
#include "coreclr/x86/collector.h"
#include "exceptions/throw_probes.h"

#include <allocbpf/error.h>

#define STACK_TRACE 48 /* in ExceptionObject. A `throw e` has cleared it by now */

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
bool throw_find_in_coreclr(const struct runtime_code *code, GError **error)
{
    const struct probe_point point = {
        .role = PROBE_OWN, .subject.reg = ARG(1), .trace_offsets = {STACK_TRACE, STACK_TRACE}};
    const struct function *setter =
        program_function_with_text(code->program, "in Thread::SetLastThrownObject");
    const struct function *search =
        program_function_listed(code->program, "SfiInit", QCALL_FROM_NAME);
    const struct function *place = search ? way_to(code->program, search, setter) : setter;

    for (size_t i = 0; search && !place && i < search->count; i++)
        place = way_to(code->program, callee_at(code->program, search, i), setter);
    if (!place)
        return fail(error, ERROR_FAILED, "the place where it throws was not found");
    return runtime_add_entry_probe(code->runtime, code->module, place, &point, error);
}
