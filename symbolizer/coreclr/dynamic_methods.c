#include "dynamic_methods.h"

#define RESOLVER_AFTER_NAME 8 /* in a DynamicMethodDesc */
#define MAX_RESOLVER_BYTES 64 /* of an LCGMethodResolver, up to the handle of its managed twin */
#define MAX_TOKENS 256

/* A token is a boxed RuntimeMethodHandle, or has one as its first field. That is its MethodInfo. */
static uint64_t method_of_token(struct coreclr_objects *objects, uint64_t token)
{
    uint64_t info = coreclr_value(objects, token, "m_value", sizeof(info));

    info = info ? info : coreclr_value(objects, token, "m_methodHandle", sizeof(info));
    return coreclr_value(objects, info, "m_handle", sizeof(info));
}

void coreclr_list_callees(const struct coreclr_view *clr, struct coreclr_objects *objects,
                          uint64_t method, GArray *handles)
{
    struct memory_reader reader = process_reader(clr->process);
    uint64_t native =
        memory_pointer(&reader, method, clr->layout.method_dynamic_name + RESOLVER_AFTER_NAME);
    uint64_t scope = 0;

    for (uint64_t at = 0; at < MAX_RESOLVER_BYTES && !scope; at += sizeof(at))
        scope =
            coreclr_value(objects, memory_pointer(&reader, memory_pointer(&reader, native, at), 0),
                          "m_scope", sizeof(scope));

    uint64_t list = coreclr_value(objects, scope, "m_tokens", sizeof(list));
    uint64_t count = MIN(coreclr_value(objects, list, "_size", sizeof(uint32_t)), MAX_TOKENS);
    uint64_t array = coreclr_value(objects, list, "_items", sizeof(array));
    g_autofree uint64_t *tokens =
        memory_array(&reader, array + ARRAY_ELEMENTS_OFFSET, count, sizeof(*tokens));

    for (uint64_t i = 0; tokens && i < count; i++) {
        uint64_t handle = method_of_token(objects, tokens[i]);

        if (handle)
            g_array_append_val(handles, handle);
    }
}
