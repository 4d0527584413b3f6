#include "notices.h"

#include <allocbpf/error.h>

#define FORCED_REASON "user request"
#define MAX_REASON_BYTES 64
#define OBJECT_LOCK_WORD 8

/* It is a string in the runtime's own file. */
const char *mono_reason_of(const struct runtime *runtime, uint64_t subject)
{
    const struct module *module = runtime->managed->module;
    struct cursor bytes = elf_image_bytes(module->image, subject - module->bias);

    bytes = cursor_part(&bytes, MIN(cursor_left(&bytes), MAX_REASON_BYTES));
    return cursor_string(&bytes);
}

/* Every request goes to one function, with its reason as the third argument. */
static bool add_request_site(struct runtime *runtime, struct program *program, GError **error)
{
    const struct function *collect = program_function_with_text(program, FORCED_REASON);
    const struct probe_site site = {.role = PROBE_GC_REQUEST, .subject.reg = CPU_RDX};
    uint64_t text = elf_image_find_string(program_image(program), FORCED_REASON);

    for (size_t i = 0; collect && i < collect->count; i++) {
        struct value reason = program_registers(program, collect, i)->of[CPU_RDX];

        if (collect->code[i].opcode == OP_CALL && value_is_constant(reason) &&
            (uint64_t)reason.offset == text)
            return runtime_add_entry_probe(runtime, runtime->managed->module,
                                           program_function(program, x86_target(&collect->code[i])),
                                           &site, error);
    }
    return fail(error, ERROR_FAILED, "the place where a collection is asked for was not found");
}

static bool add_heap_size_site(struct runtime *runtime, struct program *program,
                               const GArray *guards, GError **error)
{
    const struct module *module = runtime->managed->module;
    uint64_t size =
        program_first_global_read(program, program_export(program, "mono_gc_get_heap_size"));
    const struct probe_site site = {.role = PROBE_HEAP_SIZE, .subject = probe_global(module, size)};

    for (guint i = 0; size && i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (guard->event == MONO_EVENT_GC && guard->arguments[0].offset == GC_AFTER_RESTART)
            return runtime_add_probe(runtime, module, guard->branch, &site, error);
    }
    return fail(error, ERROR_FAILED, "the heap's size was not found");
}

/* The first of an event's guards, in `function` unless that is NULL. NULL if there is none. */
static const struct guard *first_guard(const GArray *guards, enum mono_event event,
                                       const struct function *function)
{
    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (guard->event == event && (!function || guard->function == function))
            return guard;
    }
    return NULL;
}

/* `guard` may be NULL. */
static bool add_guard_site(struct runtime *runtime, const struct guard *guard,
                           struct probe_site site, const char *what, GError **error)
{
    const struct module *module = runtime->managed->module;

    if (!guard || !runtime_argument_of(guard->arguments[0], module, &site.subject))
        return fail(error, ERROR_FAILED, "the place where it %s was not found", what);
    return runtime_add_probe(runtime, module, guard->branch, &site, error);
}

/* The other guards are for wrappers that repeat a method, and for code that is there already. The
 * function that can fail calls the compiler itself. */
static bool add_jit_sites(struct runtime *runtime, const GArray *guards, GError **error)
{
    const struct guard *failure = first_guard(guards, MONO_EVENT_JIT_FAILED, NULL), *begin = NULL;
    struct probe_site site = {.role = PROBE_JIT, .is_beginning = probe_constant(true)};

    for (guint i = 0; failure && !begin && i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);

        if (guard->event == MONO_EVENT_JIT_BEGIN &&
            function_calls_to(failure->function, guard->function->range.start))
            begin = guard;
    }
    if (!add_guard_site(runtime, begin, site, "compiles a method", error) || !failure)
        return false;
    site.is_beginning = probe_constant(false);
    return add_guard_site(runtime, first_guard(guards, MONO_EVENT_JIT_DONE, failure->function),
                          site, "has compiled a method", error);
}

static struct probe_argument field_of(struct probe_argument object, int16_t offset)
{
    if (object.loads++)
        object.field = offset;
    else
        object.offset += offset;
    return object;
}

/* By now an object's lock word points at a monitor, which stays where it is when the object moves.
 */
static bool add_monitor_sites(struct runtime *runtime, const GArray *guards, GError **error)
{
    const struct module *module = runtime->managed->module;
    unsigned events = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);
        struct probe_site site = {.role = PROBE_MONITOR,
                                  .is_beginning =
                                      probe_constant(guard->event == MONO_EVENT_CONTENTION)};
        struct probe_argument object;

        if (guard->event < MONO_EVENT_CONTENTION ||
            (!runtime_argument_of(guard->arguments[0], module, &object) &&
             guard->event == MONO_EVENT_CONTENTION))
            continue;
        site.type = field_of(object, 0);
        site.subject = field_of(object, OBJECT_LOCK_WORD);
        events |= 1U << (guard->event - MONO_EVENT_CONTENTION);
        if (!runtime_add_probe(runtime, module, guard->branch, &site, error))
            return false;
    }
    return events == 7 ||
           fail(error, ERROR_FAILED, "the place where it waits for a monitor was not found");
}

bool mono_add_notice_sites(struct runtime *runtime, struct program *program, const GArray *guards,
                           GError **error)
{
    return (!(runtime->modes & MODE_GC) || (add_request_site(runtime, program, error) &&
                                            add_heap_size_site(runtime, program, guards, error))) &&
           (!(runtime->modes & (MODE_CONTENTION | MODE_TIMELINE)) ||
            add_monitor_sites(runtime, guards, error)) &&
           (!(runtime->modes & MODE_JIT) || add_jit_sites(runtime, guards, error)) &&
           (!(runtime->modes & MODE_EXCEPTIONS) ||
            add_guard_site(runtime, first_guard(guards, MONO_EVENT_THROW, NULL),
                           (struct probe_site){.role = PROBE_THROW}, "throws", error));
}
