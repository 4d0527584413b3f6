#include "coreclr_methods.h"

#include "coreclr_com.h"
#include "hooks.h"

#include <stdatomic.h>

#define MAX_MODULES 4096
#define PART_UNITS 512
#define DISPATCHER "System.Runtime.EH." /* it throws, and never returns */

/* Those that have a matching method. Past the limit, all count as such. */
static _Atomic uintptr_t modules[MAX_MODULES];
static atomic_uint module_count;
static atomic_bool has_core_library, does_core_library_match;

struct method {
    uintptr_t module;
    uint32_t token;
};

struct named_type {
    uint32_t token;
    size_t length;
    char name[CALL_NAME_BYTES];
};

/* From UTF-16, by hand: an agent links no GLib, and iconv would load files into the target. */
static void append(char name[static CALL_NAME_BYTES], const uint16_t *part)
{
    size_t length = strlen(name);

    if (length && length + 1 < CALL_NAME_BYTES)
        name[length++] = '.';
    for (; *part && length + 4 < CALL_NAME_BYTES; part++) {
        if (*part >= 0x800)
            name[length++] = (char)(0xe0 | *part >> 12);
        if (*part >= 0x80)
            name[length++] = (char)((*part >= 0x800 ? 0x80 : 0xc0) | (*part >> 6 & 0x3f));
        name[length++] = (char)(*part >= 0x80 ? 0x80 | (*part & 0x3f) : *part);
    }
    name[length] = '\0';
}

static void append_type(char name[static CALL_NAME_BYTES], void *import, uint32_t type)
{
    uint32_t types[MAX_TYPE_NESTING] = {type};
    size_t depth = 1;

    while (depth < MAX_TYPE_NESTING &&
           !COM_CALL(import, IMPORT_GET_OUTER_TYPE, types[depth - 1], &types[depth]))
        depth++;
    while (depth--) {
        uint16_t part[PART_UNITS + 1] = {0};

        COM_CALL(import, IMPORT_GET_TYPE_PROPS, types[depth], part, PART_UNITS, NULL, NULL, NULL);
        append(name, part);
    }
}

/* `last` saves naming a type again for each of its methods. */
static bool token_matches(void *import, uint32_t token, struct named_type *last)
{
    uint16_t part[PART_UNITS + 1] = {0};
    char *name = last->name;
    uint32_t type = 0;

    if (COM_CALL(import, IMPORT_GET_METHOD_PROPS, token, &type, part, PART_UNITS, NULL, NULL, NULL,
                 NULL, NULL, NULL) < 0)
        return false;
    if (type != last->token) {
        name[0] = '\0';
        append_type(name, import, type);
        last->token = type;
        last->length = strlen(name);
    }
    name[last->length] = '\0';
    append(name, part);
    return strncmp(name, DISPATCHER, strlen(DISPATCHER)) != 0 &&
           call_patterns_match(hook_patterns, name);
}

/* The caller releases the result, which may be NULL. */
static void *open_metadata(void *info, uintptr_t module, const struct guid *interface)
{
    void *metadata = NULL;

    return COM_CALL(info, INFO_GET_MODULE_METADATA, module,
                    interface == &emit_id ? OPEN_TO_WRITE : OPEN_TO_READ, interface, &metadata)
               ? NULL
               : metadata;
}

static bool may_have_match(void *info, uintptr_t module)
{
    uint32_t flags = 0, token = FIRST_METHOD_TOKEN;

    COM_CALL(info, INFO_GET_MODULE_INFO, module, NULL, 0, NULL, NULL, NULL, &flags);

    void *import = flags & MODULE_IS_DYNAMIC ? NULL : open_metadata(info, module, &import_id);
    struct named_type last = {0};
    bool has_match = false;

    if (!import)
        return true;
    while (!has_match && token <= LAST_METHOD_TOKEN &&
           COM_CALL(import, IMPORT_IS_VALID_TOKEN, token))
        has_match = token_matches(import, token++, &last);
    COM_CALL(import, RELEASE);
    return has_match;
}

void methods_note_module(void *info, uintptr_t module)
{
    bool is_core_library = !atomic_exchange(&has_core_library, true);

    if (!may_have_match(info, module))
        return;

    unsigned place = module_count++;

    if (place < MAX_MODULES)
        modules[place] = module;
    if (is_core_library)
        does_core_library_match = true;
}

/* Returns false unless its module may have a match. */
static bool find_method(void *info, uintptr_t function, struct method *method)
{
    unsigned count = module_count;

    if (!count ||
        COM_CALL(info, INFO_GET_FUNCTION_INFO, function, NULL, &method->module, &method->token) < 0)
        return false;
    for (unsigned i = 0; i < count && count <= MAX_MODULES; i++) {
        if (modules[i] == method->module)
            return true;
    }
    return count > MAX_MODULES;
}

bool method_matches(void *info, uintptr_t function)
{
    struct method method = {0};
    void *import = find_method(info, function, &method)
                       ? open_metadata(info, method.module, &import_id)
                       : NULL;

    if (!import)
        return false;

    bool matches = token_matches(import, method.token, &(struct named_type){0});

    COM_CALL(import, RELEASE);
    return matches;
}

/* Precompiled code inlines its own module's methods, and some of the core library's. */
bool method_may_hide_match(void *info, uintptr_t function)
{
    return does_core_library_match || find_method(info, function, &(struct method){0});
}

void method_keep_frame(void *info, uintptr_t function)
{
    struct method method = {0};
    void *emit =
        find_method(info, function, &method) ? open_metadata(info, method.module, &emit_id) : NULL;
    void *import = NULL;
    uint32_t flags = 0;

    if (!emit)
        return;
    if (!COM_CALL(emit, QUERY_INTERFACE, &import_id, &import)) {
        if (COM_CALL(import, IMPORT_GET_METHOD_PROPS, method.token, NULL, NULL, 0, NULL, NULL, NULL,
                     NULL, NULL, &flags) >= 0)
            COM_CALL(emit, EMIT_SET_IMPLEMENTATION_FLAGS, method.token, flags | METHOD_NO_INLINING);
        COM_CALL(import, RELEASE);
    }
    COM_CALL(emit, RELEASE);
}
