#include "reasons.h"

#include "source_names.h"

#define SERVICES "System.Runtime.CompilerServices."

#define HIDDEN(name, cure)                                                                         \
    {                                                                                              \
        name, name ": " cure                                                                       \
    }

static const struct {
    const char *name, *cure;
} reasons[REASON_COUNT] = {
    [REASON_UNKNOWN] = {"", ""},
    [REASON_NEW] = {"new", ""},
    [REASON_ARRAY] = {"array", ""},
    [REASON_CALL] = {"call", ""},
    [REASON_RETHROW] = {"", ""},
    [REASON_BOX] = HIDDEN("box", "a value becomes an object. Use a generic overload, or for logs "
                                 "[LoggerMessage]."),
    [REASON_CLOSURE] =
        HIDDEN("closure", "a lambda captures variables. Make it static, and pass them as state."),
    [REASON_DELEGATE] =
        HIDDEN("delegate", "one is made on each pass. Keep it in a field, or capture nothing."),
    [REASON_PARAMS] = HIDDEN("params", "the arguments become an array. Use an overload with fixed "
                                       "ones, or with a span."),
    [REASON_ITERATOR] = HIDDEN("iterator", "yield makes an object for each call. Use a plain loop, "
                                           "or a struct enumerator."),
    [REASON_ASYNC] = HIDDEN("async", "the method's task or state is on the heap. Return a "
                                     "ValueTask, or await less often."),
    [REASON_CONCAT] = HIDDEN("concat", "each + or $\"\" makes a string. Reuse a StringBuilder, or "
                                       "write into a span."),
};

const char *reason_name(enum alloc_reason reason)
{
    return reasons[reason].name;
}

const char *reason_cure(enum alloc_reason reason)
{
    return reasons[reason].cure;
}

static bool is_state_machine_box(const char *type)
{
    return g_str_has_prefix(type, SERVICES) && strstr(type, "StateMachineBox") &&
           !g_str_has_suffix(type, "[]");
}

static enum alloc_reason reason_of_call(const char *callee, const char *type)
{
    if (!strcmp(callee, "System.String.Concat") ||
        (g_str_has_prefix(callee, SERVICES "DefaultInterpolatedStringHandler.") &&
         !strcmp(type, "System.String")))
        return REASON_CONCAT;
    if ((g_str_has_prefix(callee, SERVICES) && strstr(callee, "Async") &&
         strstr(callee, "MethodBuilder")) ||
        is_state_machine_box(type))
        return REASON_ASYNC;
    return REASON_CALL;
}

static enum alloc_reason reason_of_type(struct name_table *names, const char *type)
{
    enum alloc_reason reason = source_reason_of_type(type);

    if (is_state_machine_box(type) ||
        (reason == REASON_ITERATOR && name_table_is_async(names, type)))
        return REASON_ASYNC;
    return reason;
}

enum alloc_reason reason_of(const struct recording *recording, struct site_key key)
{
    const char *callee = NULL, *type = name_table_type(recording->names, key.type);
    uint8_t recorded = name_table_charged(recording->names, key.stack, &callee).location->reason;

    if (recorded && recorded < REASON_COUNT)
        return recorded;
    return callee ? reason_of_call(callee, type) : reason_of_type(recording->names, type);
}
