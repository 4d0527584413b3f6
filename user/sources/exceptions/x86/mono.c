/* Where Mono throws. */
#include "exceptions/throw_probes.h"
#include "mono/x86/guards.h"

bool throw_find_in_mono(const struct runtime_code *code, GError **error)
{
    g_autoptr(GArray) guards = mono_guards_of(code, "exception_throw");

    return mono_add_guard_probe(code, mono_first_guard(guards, NULL),
                                (struct probe_point){PROBE_OWN}, "throws", error);
}
