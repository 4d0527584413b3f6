/* Where Mono compiles a method. */
#include "jit/jit_probes.h"
#include "mono/x86/guards.h"

/* The other guards are for wrappers that repeat a method, and for code that is there already. The
 * function that can fail calls the compiler itself. */
bool jit_find_in_mono(const struct runtime_code *code, GError **error)
{
    g_autoptr(GArray) failures = mono_guards_of(code, "jit_failed");
    g_autoptr(GArray) beginnings = mono_guards_of(code, "jit_begin");
    g_autoptr(GArray) ends = mono_guards_of(code, "jit_done");
    const struct guard *failure = mono_first_guard(failures, NULL), *begin = NULL;
    const struct guard *end = failure ? mono_first_guard(ends, failure->function) : NULL;

    for (guint i = 0; failure && !begin && i < beginnings->len; i++) {
        const struct guard *guard = &g_array_index(beginnings, struct guard, i);

        if (function_calls_to(failure->function, guard->function->range.start))
            begin = guard;
    }
    return mono_add_guard_probe(code, begin, (struct probe_point){PROBE_JIT_BEGIN},
                                "compiles a method", error) &&
           mono_add_guard_probe(code, end, (struct probe_point){PROBE_JIT_END},
                                "has compiled a method", error);
}
