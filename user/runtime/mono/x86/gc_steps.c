/* The beginning and the end of each GC, and of its pause. */
#include "guards.h"

#include <allocbpf/error.h>

/* Returns false for an event that is no step of ours. */
static bool describe_step(int64_t kind, struct probe_point *point)
{
    point->is_pause = kind == GC_BEFORE_STOP || kind == GC_AFTER_RESTART;
    point->is_beginning = probe_constant(kind == GC_BEFORE_STOP || kind == GC_START);
    return point->is_pause || kind == GC_START || kind == GC_END;
}

bool mono_add_gc_probes(const struct runtime_code *code, GError **error)
{
    g_autoptr(GArray) guards = mono_guards_of(code, "gc_event");
    unsigned kinds = 0;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);
        struct value kind = guard->arguments[0], generation = guard->arguments[1];
        struct probe_point point = {.role = PROBE_GC};

        if (!value_is_constant(kind) || (uint64_t)kind.offset >= GC_KIND_COUNT ||
            !runtime_argument_of(generation, code->module, &point.generation))
            return fail(error, ERROR_FAILED, "the arguments of a GC's event are not known");
        kinds |= 1U << kind.offset;
        if (describe_step(kind.offset, &point) &&
            !runtime_add_probe(code->runtime, code->module, guard->branch, &point, error))
            return false;
    }
    return kinds == ALL_GC_KINDS ||
           fail(error, ERROR_FAILED, "its GCs do not have the steps that SGen's have");
}
