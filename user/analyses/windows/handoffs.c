#include "handoffs.h"

static bool is_handoff_type(const char *type)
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

/* The timers of Task.Delay and of cancellation run none of the program's code themselves. */
bool may_hand_off(const struct recording *recording, struct site_key key, enum window_reach reach)
{
    const char *type = name_table_type(recording->names, key.type);

    if (reach == REACH_BUT_TIMERS)
        return !strcmp(type, "System.Threading.Timer") &&
               !g_str_has_prefix(name_table_innermost(recording->names, key.stack),
                                 "System.Threading.");
    return reach == REACH_NONE && is_handoff_type(type);
}
