#include "layout.h"

#include "names.h"

#include <allocbpf/error.h>

static const char *const known_versions[] = {"6.8.", "6.10.", "6.12.", NULL};

/* An exported function that reads a field of its first argument. */
struct accessor {
    const char *name;
    size_t field;
    bool is_last_read; /* it looks at another field first */
};

#define FIELD(name) offsetof(struct mono_layout, name)

static const struct accessor accessors[] = {
    {"mono_vtable_class", FIELD(vtable_class)},
    {"mono_class_get_element_class", FIELD(class_element)},
    {"mono_class_get_rank", FIELD(class_rank)},
    {"mono_class_instance_size", FIELD(class_size), .is_last_read = true},
    {"mono_array_element_size", FIELD(class_element_size)},
    {"mono_class_get_nesting_type", FIELD(class_outer)},
    {"mono_class_get_name", FIELD(class_name)},
    {"mono_class_get_namespace", FIELD(class_namespace)},
    {"mono_class_get_type", FIELD(class_type)},
    {"mono_class_get_image", FIELD(class_image)},
    {"mono_class_get_parent", FIELD(class_parent)},
    {"mono_method_get_token", FIELD(method_token)},
    {"mono_method_get_class", FIELD(method_class)},
    {"mono_method_get_name", FIELD(method_name)},
    {"mono_jit_info_get_code_start", FIELD(jit_info_start)},
    {"mono_jit_info_get_code_size", FIELD(jit_info_size)},
    {"mono_array_length", FIELD(array_length)},
    {"mono_string_length", FIELD(string_length)},
    {"mono_jit_info_table_find", FIELD(domain_jit_table)},
    {"mono_domain_get_friendly_name", FIELD(domain_name)},
};

static bool is_version(const char *text)
{
    return g_ascii_isdigit(text[0]) && strchr(text, '.') && !text[strspn(text, "0123456789.")];
}

bool mono_layout_find(struct program *program, struct mono_layout *layout, GError **error)
{
    *layout = (struct mono_layout){0};
    g_strlcpy(layout->version, accessor_text(program, "mono_get_runtime_build_info", is_version),
              sizeof(layout->version));
    if (!name_has_prefix_in(layout->version, known_versions))
        return fail(error, ERROR_UNKNOWN_BUILD, "the structures of this version are not known");

    for (size_t i = 0; i < G_N_ELEMENTS(accessors); i++) {
        if (!accessor_field(program, accessors[i].name, accessors[i].is_last_read,
                            (void *)((char *)layout + accessors[i].field)))
            return fail(error, ERROR_FAILED, "%s reads no field", accessors[i].name);
    }

    layout->root_domain = accessor_global(program, "mono_get_root_domain", 0);
    layout->domain_count = accessor_global(program, "mono_domain_get_by_id", 0);
    layout->domains = accessor_global(program, "mono_domain_get_by_id", 1);
    layout->unwind_cache = accessor_unwind_cache(program);
    if (!layout->root_domain || !layout->domain_count || !layout->domains)
        return fail(error, ERROR_FAILED, "its list of domains was not found");
    if (!layout->unwind_cache)
        return fail(error, ERROR_FAILED, "its unwind data was not found");
    return true;
}
