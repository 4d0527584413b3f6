#include "handoff.h"

#include <glib.h>

bool handoff_is_type(const char *type)
{
    /* A task that is born complete cannot be told from the others: its maker may be inlined. */
    static const char *const patterns[] = {
        "System.Threading.Tasks.*",
        "System.Threading.QueueUserWorkItemCallback*",
        "System.Threading.RegisteredWaitHandle",
        "System.Threading.Thread",
        "System.Threading.Timer*",
        "System.Runtime.CompilerServices.*StateMachineBox*",
        "System.Runtime.CompilerServices.AsyncMethodBuilderCore+MoveNextRunner", /* Mono's box */
        "System.Runtime.Remoting.Messaging.AsyncResult", /* from its BeginInvoke */
    };

    if (g_str_has_suffix(type, "[]") || g_str_has_suffix(type, "Exception"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        if (g_pattern_match_simple(patterns[i], type))
            return true;
    }
    return false;
}
