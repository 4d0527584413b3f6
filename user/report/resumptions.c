#include "resumptions.h"

#include "my_code.h"

enum role {
    ROLE_HANDS_OVER = 1 << 0, /* it runs continuations, or the pool's work */
    ROLE_INVOKES = 1 << 1,    /* what it calls is a callback */
    ROLE_MACHINERY = 1 << 2,  /* it is never the work itself */
    ROLE_LIBRARY = 1 << 3,    /* the machinery may call it for ends of its own */
    ROLE_ASYNC_BODY = 1 << 4,
};

enum state {
    IS_HANDING_OVER = 1 << 0, /* since some frame, and no work has begun */
    IS_INVOKING = 1 << 1,     /* in the last frame that the runtime vouches for */
};

/* Each list ends with NULL, and has both .NET's names and Mono's. */
// clang-format off
static const char *const handing_over[] = {
    ".Task.RunContinuations", ".Task.FinishContinuations", "TaskContinuation.Run",
    "+MoveNextRunner.", ".SignalCompletion", ".InvokeContinuation",
    ".SetCompletionAndInvokeContinuation", ".ThreadPoolWorkQueue.Dispatch", NULL};

static const char *const resuming[] = {
    ".MoveNext", ".ExecutionContextCallback", ".ExecuteFromThreadPool", NULL};

static const char *const invoking[] = {".ExecutionContext.Run", ".InnerInvoke", NULL};

/* A scheduler or a context of the user's does these for the one who completes the task. */
static const char *const scheduling[] = {".Post", ".QueueTask", ".TryExecuteTaskInline", NULL};
// clang-format on

static bool has_any(const char *name, const char *const *parts)
{
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts;
}

static bool ends_in_any(const char *name, const char *const *ends)
{
    while (*ends && !g_str_has_suffix(name, *ends))
        ends++;
    return *ends;
}

static bool is_async_body(const char *name, enum method_form form)
{
    return form != FORM_ITERATOR && g_str_has_suffix(name, ".MoveNext") &&
           (form == FORM_ASYNC || strstr(name, ">d") || strstr(name, ">c__async"));
}

static uint8_t role_of_machinery(const char *name)
{
    if (strstr(name, "StateMachineBox") && ends_in_any(name, resuming))
        return ROLE_MACHINERY | ROLE_HANDS_OVER | ROLE_INVOKES;
    return ROLE_MACHINERY | (has_any(name, handing_over) ? ROLE_HANDS_OVER : 0) |
           (has_any(name, invoking) ? ROLE_INVOKES : 0);
}

uint8_t resumption_role_of(const char *name, enum method_form form)
{
    if (code_kind_of(name) != CODE_MANAGED || ends_in_any(name, scheduling))
        return ROLE_MACHINERY;
    if (is_async_body(name, form))
        return ROLE_ASYNC_BODY;
    if (g_str_has_prefix(name, "System.Threading.") ||
        g_str_has_prefix(name, "System.Runtime.CompilerServices."))
        return role_of_machinery(name);
    if (g_str_has_prefix(name, "Microsoft.") || strstr(name, "IThreadPoolWorkItem.Execute"))
        return 0;
    return method_is_of_framework(name) ? ROLE_LIBRARY : 0;
}

/* Tail calls can leave nothing of a resumption but the frame that restores its context. A first
 * call never has that, nor has an awaiter in a logical stack. */
static bool begins_work(uint8_t state, uint8_t role, const struct event_location *location)
{
    if (role & ROLE_ASYNC_BODY)
        return state;
    if (!(state & IS_HANDING_OVER) || role & ROLE_MACHINERY || location->is_native)
        return false;
    return !(role & ROLE_LIBRARY) || (state & IS_INVOKING && !location->is_inferred);
}

bool resumption_step(uint8_t *state, uint8_t role, const struct event_location *location)
{
    uint8_t invokes = role & ROLE_INVOKES ? IS_INVOKING : 0;

    if (begins_work(*state, role, location)) {
        *state = 0;
        return true;
    }
    /* An inference may be wrong, so by itself it cuts only below an async method. */
    if (location->is_inferred)
        *state = role & (ROLE_MACHINERY | ROLE_LIBRARY) ? *state | invokes : 0;
    else
        *state = invokes | (role & ROLE_HANDS_OVER ? IS_HANDING_OVER : *state & IS_HANDING_OVER);
    return false;
}
