#include "perf_names.h"

#include "names.h"

#define DYNAMIC_TYPE "dynamicClass"

/* Helpers that the JIT calls for what a method does itself: to allocate, to box, to throw. */
static const char *const runtime_prefixes[] = {
    "Internal.Runtime.CompilerHelpers.ThrowHelpers.",
    "System.Array.CreateInstanceMDArray",
    "System.Array.<CreateInstanceMDArray",
    "System.Math.ConvertTo", /* as ConvertToInt32Checked, which throws by way of the next */
    "System.ThrowHelper.ThrowOverflowException",
    "System.Runtime.EH.",
    "System.Runtime.ExceptionServices.InternalCalls.",
    "System.Runtime.CompilerServices.CastHelpers.",
    "System.Runtime.CompilerServices.GenericsHelpers.",
    "System.Runtime.CompilerServices.InitHelpers.",
    "System.Runtime.CompilerServices.StaticsHelpers.",
    "System.Runtime.CompilerServices.VirtualDispatchHelpers.",
    "System.RuntimeTypeHandle.InternalAlloc",
    "System.RuntimeTypeHandle.<InternalAlloc",
    NULL,
};

enum symbol_kind coreclr_kind_of(const char *name)
{
    return name_has_prefix_in(name, runtime_prefixes) ? SYMBOL_RUNTIME : SYMBOL_MANAGED;
}

char *coreclr_dynamic_method_name(const char *name, enum symbol_kind *kind)
{
    *kind = g_str_has_prefix(name, "IL_STUB_") ? SYMBOL_RUNTIME : SYMBOL_MANAGED;
    return *kind == SYMBOL_RUNTIME ? g_strdup(name) : name_of_dynamic_method(name);
}

/* The end of the text without the brackets that it ends in, if any. */
static const char *before_brackets(const char *start, const char *end, const char brackets[2])
{
    int depth = 0;

    for (const char *at = end; at-- > start;) {
        depth += (*at == brackets[1]) - (*at == brackets[0]);
        if (depth <= 0)
            return *at == brackets[0] && !depth ? at : end;
    }
    return end;
}

/* A line is as: instance void [Assembly] Space.Outer`1+Inner[System.__Canon]::Method(int32)[Tier]
 */
char *coreclr_respell(const char *perf_map_name, enum symbol_kind *kind)
{
    const char *separator = strstr(perf_map_name, "::"), *end = strchr(perf_map_name, '\0');

    if (!separator || g_str_has_prefix(perf_map_name, "stub")) {
        *kind = SYMBOL_RUNTIME;
        return g_strdup(NAME_STUB);
    }

    const char *type_end = before_brackets(perf_map_name, separator, "[]");
    const char *assembly_end = g_strrstr_len(perf_map_name, type_end - perf_map_name, "] ");
    const char *type_start = assembly_end ? assembly_end + 2 : perf_map_name,
               *start = separator + 2;

    end = before_brackets(start, before_brackets(start, end, "[]"), "()");

    g_autofree char *type = g_strndup(type_start, (size_t)(type_end - type_start));
    g_autofree char *method = g_strndup(start, (size_t)(end - start));

    if (!strcmp(type, DYNAMIC_TYPE) || g_str_has_prefix(method, "IL_STUB_"))
        return coreclr_dynamic_method_name(method, kind);

    char *name = name_of_method(type, method);

    *kind = coreclr_kind_of(name);
    return name;
}
