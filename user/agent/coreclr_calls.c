/* The profiler that CoreCLR loads for --calls. Each callback takes its object first. */
#include "coreclr_com.h"
#include "coreclr_methods.h"
#include "hooks.h"

#include <pthread.h>

#define EVENTS                                                                                     \
    (MONITOR_MODULE_LOADS | MONITOR_COMPILATION | MONITOR_EXCEPTIONS | MONITOR_SUSPENDS |          \
     MONITOR_CACHE_SEARCHES)
#define NESTED_EXCEPTIONS 16
#define CALLBACK(name, ...) static result name(UNUSED void *self, ##__VA_ARGS__)

typedef void any_function(void);

void enter_stub(void);
void leave_stub(void);
EXPORTED result DllGetClassObject(const struct guid *class, const struct guid *interface,
                                  void **object);

static any_function *callbacks[CALLBACK_SLOTS], *factory_methods[FACTORY_SLOTS];
static any_function **profiler = callbacks, **factory = factory_methods;
static void *info;
volatile bool is_suspending; /* for the stubs */

static _Thread_local bool is_asking_for_hooks;
static _Thread_local uintptr_t unwound[NESTED_EXCEPTIONS]; /* the matching methods, or 0 */
static _Thread_local unsigned unwound_depth;

/* A module that is loaded while hooks are asked for loses its precompiled code. So they are asked
 * for only from the start of a matching method's compilation until the compiler has seen that. */
static void ask_for_hooks(bool is_asking)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned askers;

    if (is_asking == is_asking_for_hooks)
        return;
    is_asking_for_hooks = is_asking;
    pthread_mutex_lock(&lock);
    askers = is_asking ? askers + 1 : askers - 1;
    COM_CALL(info, INFO_SET_EVENT_MASK, askers ? EVENTS | MONITOR_ENTER_LEAVE : EVENTS);
    pthread_mutex_unlock(&lock);
}

static uintptr_t map_function(uintptr_t function, int32_t *has_hooks)
{
    *has_hooks = method_matches(info, function);
    ask_for_hooks(false);
    return function;
}

CALLBACK(on_module_loaded, uintptr_t module, result status)
{
    if (status >= 0)
        methods_note_module(info, module);
    return 0;
}

CALLBACK(on_compilation_started, uintptr_t function)
{
    hooks_greet();
    if (method_matches(info, function)) {
        method_keep_frame(info, function);
        ask_for_hooks(true);
    }
    return 0;
}

CALLBACK(on_compilation_finished)
{
    ask_for_hooks(false);
    return 0;
}

CALLBACK(on_cached_search, uintptr_t function, int32_t *may_use)
{
    hooks_greet();
    *may_use = !method_may_hide_match(info, function);
    return 0;
}

CALLBACK(on_inlining, UNUSED uintptr_t caller, uintptr_t callee, int32_t *may_inline)
{
    *may_inline = !method_matches(info, callee);
    return 0;
}

CALLBACK(on_suspend_started)
{
    is_suspending = true;
    return 0;
}

CALLBACK(on_suspend_ended)
{
    is_suspending = false;
    return 0;
}

/* An exception comes to each frame, and then either leaves it or is caught there. */
CALLBACK(on_unwind_enter, uintptr_t function)
{
    unwound[unwound_depth++ % NESTED_EXCEPTIONS] = method_matches(info, function) ? function : 0;
    return 0;
}

static uintptr_t take_unwound(void)
{
    return unwound_depth ? unwound[--unwound_depth % NESTED_EXCEPTIONS] : 0;
}

CALLBACK(on_unwind_leave)
{
    uintptr_t function = take_unwound();

    if (function)
        hooks_fire(function, HOOK_THROWN);
    return 0;
}

CALLBACK(on_catcher_enter)
{
    take_unwound();
    return 0;
}

CALLBACK(initialize, void *unknown)
{
    if (!hooks_start() || COM_CALL(unknown, QUERY_INTERFACE, &info3_id, &info) ||
        COM_CALL(info, INFO_SET_EVENT_MASK, EVENTS) ||
        COM_CALL(info, INFO_SET_HOOKS, enter_stub, leave_stub, leave_stub) ||
        COM_CALL(info, INFO_SET_FUNCTION_ID_MAPPER, map_function))
        return RESULT_NO_INTERFACE;
    return 0;
}

static result query_interface(void *self, const struct guid *interface, void **object)
{
    /* The runtime means to unload a profiler that lacks the third. */
    bool is_callback = !memcmp(interface, &callback2_id, sizeof(*interface)) ||
                       !memcmp(interface, &callback3_id, sizeof(*interface));

    *object = self == &factory || is_callback ? self : NULL;
    return *object ? 0 : RESULT_NO_INTERFACE;
}

CALLBACK(create_instance, UNUSED void *outer, const struct guid *interface, void **object)
{
    return query_interface(&profiler, interface, object);
}

CALLBACK(do_nothing)
{
    return 0;
}

result DllGetClassObject(UNUSED const struct guid *class, const struct guid *interface,
                         void **object)
{
    for (int slot = 0; slot < CALLBACK_SLOTS; slot++)
        callbacks[slot] = factory_methods[slot % FACTORY_SLOTS] = (any_function *)do_nothing;
    callbacks[QUERY_INTERFACE] = factory_methods[QUERY_INTERFACE] = (any_function *)query_interface;
    factory_methods[FACTORY_CREATE_INSTANCE] = (any_function *)create_instance;
    callbacks[CALLBACK_INITIALIZE] = (any_function *)initialize;
    callbacks[CALLBACK_MODULE_LOAD_FINISHED] = (any_function *)on_module_loaded;
    callbacks[CALLBACK_COMPILATION_STARTED] = (any_function *)on_compilation_started;
    callbacks[CALLBACK_COMPILATION_FINISHED] = (any_function *)on_compilation_finished;
    callbacks[CALLBACK_CACHED_SEARCH_STARTED] = (any_function *)on_cached_search;
    callbacks[CALLBACK_INLINING] = (any_function *)on_inlining;
    callbacks[CALLBACK_SUSPEND_STARTED] = (any_function *)on_suspend_started;
    callbacks[CALLBACK_SUSPEND_FINISHED] = (any_function *)on_suspend_ended;
    callbacks[CALLBACK_SUSPEND_ABORTED] = (any_function *)on_suspend_ended;
    callbacks[CALLBACK_UNWIND_ENTER] = (any_function *)on_unwind_enter;
    callbacks[CALLBACK_UNWIND_LEAVE] = (any_function *)on_unwind_leave;
    callbacks[CALLBACK_CATCHER_ENTER] = (any_function *)on_catcher_enter;
    return query_interface(&factory, interface, object);
}
