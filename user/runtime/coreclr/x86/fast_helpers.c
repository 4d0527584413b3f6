/* The helpers that JIT code calls for a new object. They move the thread's pointer if it fits, and
 * leave it to the GC if not. */
#include "collector.h"

#include <allocbpf/error.h>

#define MAX_HELPER_BYTES 700
#define MAX_STEPS_BACK 4
#define LEAST_HELPERS 4 /* for objects, strings, and two kinds of array */

/* `room = limit - next`, then a jump on `size` against `room`. */
struct fit_test {
    size_t jump;
    enum cpu_register size, room, next;
    struct value next_address; /* in the thread's context */
    size_t if_fits;
};

static bool may_be_helper(struct cursor code, G_GNUC_UNUSED uint64_t address,
                          G_GNUC_UNUSED const void *unused)
{
    return code.size < MAX_HELPER_BYTES && x86_may_compare_difference(code);
}

/* The index of the last instruction shortly before `index` that writes `reg`, or `index`. */
static size_t writer_of(const struct function *function, size_t index, enum cpu_register reg)
{
    for (size_t back = 1; back <= MIN(index, MAX_STEPS_BACK); back++) {
        if (function->code[index - back].written & 1U << reg)
            return index - back;
    }
    return index;
}

/* The thread-local address that `reg` was loaded from, shortly before `index`. */
static struct value loaded_from(struct program *program, const struct function *function,
                                size_t index, enum cpu_register reg)
{
    size_t load = writer_of(function, index, reg);
    struct value address = program_address(program, function, load, &function->code[load].second);

    return function->code[load].opcode == OP_MOV && address.origin == ORIGIN_THREAD_LOCAL
               ? address
               : (struct value){VALUE_UNKNOWN};
}

static bool are_neighbours(struct value a, struct value b)
{
    return a.kind && a.kind == b.kind &&
           ABS(a.offset + a.addend - b.offset - b.addend) == sizeof(uint64_t);
}

static bool is_fit_test(struct program *program, const struct function *function, size_t jump,
                        bool is_room_first, struct fit_test *test)
{
    const struct instruction *branch = &function->code[jump], *compare = branch - 1;
    bool is_taken_if_fits = branch->opcode == (is_room_first ? OP_JAE : OP_JBE);

    if (compare->opcode != OP_CMP || compare->first.kind != OPERAND_REGISTER ||
        compare->second.kind != OPERAND_REGISTER ||
        (!is_taken_if_fits && branch->opcode != (is_room_first ? OP_JB : OP_JA)))
        return false;
    *test = (struct fit_test){
        .jump = jump,
        .size = is_room_first ? compare->second.reg : compare->first.reg,
        .room = is_room_first ? compare->first.reg : compare->second.reg,
        .if_fits = is_taken_if_fits ? function_index(function, x86_target(branch)) : jump + 1,
    };

    size_t sub = writer_of(function, jump, test->room);

    if (function->code[sub].opcode != OP_SUB || function->code[sub].second.kind != OPERAND_REGISTER)
        return false;
    test->next = function->code[sub].second.reg;
    test->next_address = loaded_from(program, function, sub, test->next);
    return are_neighbours(test->next_address, loaded_from(program, function, sub, test->room));
}

/* What is stored at the start of an object that fits, in terms of the registers at the test.
 * Unknown unless that code moves the thread's pointer too. */
static struct value stored_type(struct program *program, const struct function *function,
                                const struct fit_test *test)
{
    struct registers registers = registers_at_entry();
    struct value type = {VALUE_UNKNOWN};
    bool has_moved = false;

    for (size_t i = test->if_fits; i < function->count && function->code[i].opcode != OP_RET; i++) {
        const struct instruction *store = &function->code[i];

        if (store->opcode == OP_MOV && store->second.kind == OPERAND_REGISTER) {
            has_moved |= value_equal(program_address(program, function, i, &store->first),
                                     test->next_address);
            if (value_equal(registers_address(&registers, &store->first),
                            (struct value){VALUE_SUM, test->next}))
                type = registers.of[store->second.reg];
        }
        if (has_moved && type.kind)
            return type;
        registers_step(&registers, store);
    }
    return (struct value){VALUE_UNKNOWN};
}

static bool find_fit_test(struct program *program, const struct function *function,
                          struct fit_test *test)
{
    for (size_t jump = 1; jump < function->count; jump++) {
        if (is_fit_test(program, function, jump, true, test) ||
            is_fit_test(program, function, jump, false, test))
            return true;
    }
    return false;
}

GPtrArray *coreclr_select_fast_helpers(struct program *program)
{
    GPtrArray *functions = program_select(program, may_be_helper, NULL);

    for (guint i = functions->len; i-- > 0;) {
        if (!find_fit_test(program, functions->pdata[i], &(struct fit_test){0}))
            g_ptr_array_remove_index(functions, i);
    }
    return functions;
}

bool coreclr_add_helper_probes(const struct runtime_code *code, GError **error)
{
    struct program *program = code->program;
    g_autoptr(GPtrArray) functions = program_select(program, may_be_helper, NULL);
    struct value next_address = {VALUE_UNKNOWN};
    int found = 0;

    for (guint i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];
        struct probe_point point = {.role = PROBE_EXACT, .has_room = true};
        struct fit_test test;

        if (!find_fit_test(program, function, &test))
            continue;
        if ((found++ && !value_equal(test.next_address, next_address)) ||
            !runtime_argument_of(stored_type(program, function, &test), code->module, &point.type))
            return fail(error, ERROR_FAILED, "one of its allocation helpers is not understood");
        next_address = test.next_address;
        point.size.reg = test.size;
        point.room.reg = test.room;
        point.subject.reg = test.next;
        point.has_subject = (code->runtime->modes & MODE_LIFETIME) != 0;
        if (!runtime_add_probe(code->runtime, code->module, &function->code[test.jump], &point,
                               error))
            return false;
    }
    return found >= LEAST_HELPERS ||
           fail(error, ERROR_FAILED, "it has %d allocation helpers, not %d or more", found,
                LEAST_HELPERS);
}
