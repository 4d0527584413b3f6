/* Where Mono throws. */
#include "exceptions/throw_probes.h"
#include "mono/x86/guards.h"

/* In MonoException: what `throw;` keeps, and what ExceptionDispatchInfo puts back. */
#define TRACE_IPS 56
#define CAPTURED_TRACES 120

bool throw_find_in_mono(const struct runtime_code *code, GError **error)
{
    const struct probe_point point = {PROBE_OWN, .trace_offsets = {TRACE_IPS, CAPTURED_TRACES}};
    g_autoptr(GArray) guards = mono_guards_of(code, "exception_throw");

    return mono_add_guard_probe(code, mono_first_guard(guards, NULL), point, "throws", error);
}
