/* The profiler module that Mono loads for --calls. Mono never inlines a method that has hooks. */
#include "hooks.h"

enum {
    WITH_ENTER = 1 << 1,
    WITH_LEAVE = 1 << 3,
    WITH_TAIL_CALL = 1 << 5,
    WITH_EXCEPTION_LEAVE = 1 << 6,
};

/* The little that it needs of Mono's interface, so that building needs no Mono. */
typedef void hook(void *profiler, void *method, void *detail);
void *mono_profiler_create(void *profiler);
void mono_profiler_set_call_instrumentation_filter_callback(void *handle,
                                                            int (*filter)(void *, void *));
void mono_profiler_set_method_enter_callback(void *handle, hook *callback);
void mono_profiler_set_method_leave_callback(void *handle, hook *callback);
void mono_profiler_set_method_tail_call_callback(void *handle, hook *callback);
void mono_profiler_set_method_exception_leave_callback(void *handle, hook *callback);
uint32_t mono_method_get_token(void *method);
void *mono_method_get_class(void *method);
const char *mono_method_get_name(void *method);
void *mono_class_get_nesting_type(void *class);
const char *mono_class_get_name(void *class);
const char *mono_class_get_namespace(void *class);

EXPORTED void mono_profiler_init_allocbpf(const char *options);

static void append(char name[static CALL_NAME_BYTES], const char *part)
{
    size_t length = strlen(name);

    snprintf(name + length, CALL_NAME_BYTES - length, "%s%s", length ? "." : "", part);
}

static int filter(UNUSED void *profiler, void *method)
{
    void *classes[MAX_TYPE_NESTING] = {mono_method_get_class(method)};
    char name[CALL_NAME_BYTES] = "";
    size_t depth = 1;

    hooks_greet();
    if (!mono_method_get_token(method)) /* a wrapper or a dynamic method */
        return 0;
    while (depth < MAX_TYPE_NESTING &&
           (classes[depth] = mono_class_get_nesting_type(classes[depth - 1])))
        depth++;
    append(name, mono_class_get_namespace(classes[depth - 1]));
    while (depth--)
        append(name, mono_class_get_name(classes[depth]));
    append(name, mono_method_get_name(method));
    return call_patterns_match(hook_patterns, name)
               ? WITH_ENTER | WITH_LEAVE | WITH_TAIL_CALL | WITH_EXCEPTION_LEAVE
               : 0;
}

static void on_enter(UNUSED void *profiler, void *method, UNUSED void *detail)
{
    hooks_fire((uintptr_t)method, HOOK_ENTER);
}

static void on_leave(UNUSED void *profiler, void *method, UNUSED void *detail)
{
    hooks_fire((uintptr_t)method, HOOK_LEAVE);
}

static void on_thrown(UNUSED void *profiler, void *method, UNUSED void *detail)
{
    hooks_fire((uintptr_t)method, HOOK_THROWN);
}

void mono_profiler_init_allocbpf(UNUSED const char *options)
{
    if (!hooks_start())
        return;

    void *handle = mono_profiler_create(NULL);

    mono_profiler_set_call_instrumentation_filter_callback(handle, filter);
    mono_profiler_set_method_enter_callback(handle, on_enter);
    mono_profiler_set_method_leave_callback(handle, on_leave);
    mono_profiler_set_method_tail_call_callback(handle, on_leave);
    mono_profiler_set_method_exception_leave_callback(handle, on_thrown);
}
