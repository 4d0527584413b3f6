/* Where Mono is asked for a GC, and where the heap's size is known after it. */
#include "gc/gc_details_probes.h"
#include "mono/x86/guards.h"

#include <allocbpf/error.h>

#define FORCED_REASON "user request"
#define MAX_REASON_BYTES 64

/* It is a string in the runtime's own file. */
static const char *reason_of(const struct runtime *runtime, uint64_t subject)
{
    const struct module *module = runtime->managed->module;
    struct cursor bytes = elf_image_bytes(module->image, subject - module->bias);

    bytes = cursor_part(&bytes, MIN(cursor_left(&bytes), MAX_REASON_BYTES));
    return cursor_string(&bytes);
}

/* Every request goes to one function, with its reason as the third argument. */
static bool add_request_probe(struct runtime *runtime, struct program *program, GError **error)
{
    const struct function *collect = program_function_with_text(program, FORCED_REASON);
    const struct probe_point point = {.role = PROBE_GC_REQUEST, .subject.reg = ARG(2)};
    uint64_t text = elf_image_find_string(program_image(program), FORCED_REASON);

    for (size_t i = 0; collect && i < collect->count; i++) {
        struct value reason = program_registers(program, collect, i)->of[ARG(2)];

        if (collect->code[i].opcode == OP_CALL && value_is_constant(reason) &&
            (uint64_t)reason.offset == text)
            return runtime_add_entry_probe(runtime, runtime->managed->module,
                                           program_function(program, x86_target(&collect->code[i])),
                                           &point, error);
    }
    return fail(error, ERROR_FAILED, "the place where a collection is asked for was not found");
}

static bool add_heap_size_probe(const struct runtime_code *code, GError **error)
{
    g_autoptr(GArray) guards = mono_guards_of(code, "gc_event");
    uint64_t size = program_first_global_read(
        code->program, program_export(code->program, "mono_gc_get_heap_size"));
    const struct probe_point point = {.role = PROBE_HEAP_SIZE,
                                      .subject = probe_global(code->module, size)};

    for (guint i = 0; size && i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (guard->arguments[0].offset == GC_AFTER_RESTART)
            return runtime_add_probe(code->runtime, code->module, guard->branch, &point, error);
    }
    return fail(error, ERROR_FAILED, "the heap's size was not found");
}

bool gc_details_find_in_mono(const struct runtime_code *code, GError **error)
{
    *(struct gc_reasons *)code->found = (struct gc_reasons){reason_of};
    return add_request_probe(code->runtime, code->program, error) &&
           add_heap_size_probe(code, error);
}
