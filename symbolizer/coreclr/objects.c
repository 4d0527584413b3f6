#include "objects.h"

#include "code_map.h"
#include "coreclr_names.h"
#include "field_desc.h"
#include "loaded.h"
#include "names.h"
#include "statics.h"

#include <allocbpf/units.h>

#define MAX_TYPES 100000
#define MAX_MODULES 4096
#define MAX_ANCESTORS 64
#define MAX_FIELDS 4096
#define SEARCH_NS (100 * NS_PER_MS) /* at least, between two searches for modules */
#define REST_PER_SEARCH 500
#define TYPE_TAGS UINT64_C(7)

struct named_field {
    char *name;
    struct field_desc desc;
};

struct type {
    struct coreclr_definition definition;
    char *name;
    GArray *fields; /* struct named_field: its own, from when they are first asked for */
};

struct coreclr_objects {
    const struct coreclr_view *clr;
    GHashTable *types;      /* MethodTable -> struct type */
    GHashTable *modules;    /* the name of its file -> Module */
    GHashTable *has_module; /* a set */
    uint64_t next_search_ns;
};

static void type_free(void *pointer)
{
    struct type *type = pointer;

    for (guint i = 0; type->fields && i < type->fields->len; i++)
        g_free(g_array_index(type->fields, struct named_field, i).name);
    g_clear_pointer(&type->fields, g_array_unref);
    g_free(type->name);
    g_free(type);
}

struct coreclr_objects *coreclr_objects_new(const struct coreclr_view *clr)
{
    const struct coreclr_objects objects = {
        clr, g_hash_table_new_full(NULL, NULL, NULL, type_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&objects, sizeof(objects));
}

void coreclr_objects_free(struct coreclr_objects *objects)
{
    if (!objects)
        return;
    g_hash_table_unref(objects->types);
    g_hash_table_unref(objects->modules);
    g_hash_table_unref(objects->has_module);
    g_free(objects);
}

void coreclr_objects_forget(struct coreclr_objects *objects)
{
    g_hash_table_remove_all(objects->types);
    g_hash_table_remove_all(objects->modules);
    g_hash_table_remove_all(objects->has_module);
    objects->next_search_ns = 0;
}

static void note_module(struct coreclr_objects *objects, uint64_t module)
{
    if (g_hash_table_contains(objects->has_module, GSIZE_TO_POINTER(module)) ||
        g_hash_table_size(objects->has_module) >= MAX_MODULES)
        return;

    const struct metadata *metadata = coreclr_metadata_of(objects->clr, module);

    if (!metadata)
        return;
    g_hash_table_add(objects->has_module, GSIZE_TO_POINTER(module));
    if (!g_hash_table_contains(objects->modules, metadata_module_name(metadata)))
        g_hash_table_insert(objects->modules, g_strdup(metadata_module_name(metadata)),
                            GSIZE_TO_POINTER(module));
}

static struct type *type_at(struct coreclr_objects *objects, uint64_t handle)
{
    struct type *known = g_hash_table_lookup(objects->types, GSIZE_TO_POINTER(handle)), type = {0};

    if (known || !handle || g_hash_table_size(objects->types) >= MAX_TYPES ||
        !coreclr_define_type(objects->clr, handle, &type.definition))
        return known;
    if (type.definition.module) {
        note_module(objects, type.definition.module);

        const struct metadata *metadata = coreclr_metadata_of(objects->clr, type.definition.module);

        type.name = metadata ? metadata_type_name(metadata, type.definition.row) : NULL;
    }
    known = g_memdup2(&type, sizeof(type));
    g_hash_table_insert(objects->types, GSIZE_TO_POINTER(handle), known);
    return known;
}

static struct coreclr_definition definition_of(struct coreclr_objects *objects, uint64_t handle)
{
    const struct type *type = type_at(objects, handle);

    return type ? type->definition : (struct coreclr_definition){0};
}

/* Precompiled ones are in the map of code. Others are found by way of those that refer to them. */
static void search_modules(struct coreclr_objects *objects)
{
    const struct coreclr_view *clr = objects->clr;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GList) known = g_hash_table_get_keys(objects->has_module);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    coreclr_gather_modules(clr, found);
    for (const GList *each = known; each; each = each->next)
        coreclr_read_lookup_map(clr, GPOINTER_TO_SIZE(each->data) + clr->layout.module_references,
                                found);
    for (guint i = 0; i < found->len; i++)
        note_module(objects, g_array_index(found, uint64_t, i));
    objects->next_search_ns =
        now_ns() + CLAMP(REST_PER_SEARCH * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns),
                         SEARCH_NS, NS_PER_S);
}

uint64_t coreclr_type_named(struct coreclr_objects *objects, const char *file, const char *name)
{
    if (!g_hash_table_contains(objects->modules, file) && now_ns() >= objects->next_search_ns)
        search_modules(objects);

    uint64_t module = GPOINTER_TO_SIZE(g_hash_table_lookup(objects->modules, file));
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(name);

    if (module)
        coreclr_read_lookup_map(objects->clr, module + objects->clr->layout.module_types, types);
    for (guint i = 0; i < types->len; i++) {
        uint64_t type = g_array_index(types, uint64_t, i);

        if (g_pattern_spec_match_string(pattern, coreclr_name_of(objects, type)))
            return type;
    }
    return 0;
}

void coreclr_instantiations(struct coreclr_objects *objects, const char *file, GArray *types)
{
    uint64_t module = GPOINTER_TO_SIZE(g_hash_table_lookup(objects->modules, file));

    if (module)
        coreclr_read_type_table(objects->clr, module, types);
}

void coreclr_derived_instantiations(struct coreclr_objects *objects, GArray *types)
{
    g_autoptr(PageCache) pages = g_new0(PageCache, 1);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(uint64_t));
    struct coreclr_view cached = *objects->clr;
    struct coreclr_definition type, parent;

    coreclr_modules_with_code(objects->clr, all);
    for (guint i = 0; i < all->len; i++)
        note_module(objects, g_array_index(all, uint64_t, i));
    g_array_set_size(all, 0);
    cached.pages = pages;

    g_autoptr(GList) modules = g_hash_table_get_keys(objects->has_module);

    for (const GList *each = modules; each; each = each->next)
        coreclr_read_type_table(&cached, GPOINTER_TO_SIZE(each->data), all);
    page_cache_clear(pages);
    for (guint i = 0; i < all->len; i++) {
        uint64_t handle = g_array_index(all, uint64_t, i);

        if (coreclr_define_type(&cached, handle, &type) && !type.is_value &&
            coreclr_define_type(&cached, type.parent, &parent) && parent.parent)
            g_array_append_val(types, handle);
    }
}

bool coreclr_is_type(struct coreclr_objects *objects, uint64_t handle)
{
    return type_at(objects, handle);
}

const char *coreclr_name_of(struct coreclr_objects *objects, uint64_t type)
{
    const struct type *known = type_at(objects, type);

    return known && known->name ? known->name : "";
}

uint64_t coreclr_ancestor(struct coreclr_objects *objects, uint64_t type, const char *suffix)
{
    for (int i = 0; type && i < MAX_ANCESTORS; i++, type = definition_of(objects, type).parent) {
        if (g_str_has_suffix(coreclr_name_of(objects, type), suffix))
            return type;
    }
    return 0;
}

uint64_t coreclr_last_argument(struct coreclr_objects *objects, uint64_t type)
{
    return definition_of(objects, type).last_argument;
}

uint64_t coreclr_element_type(struct coreclr_objects *objects, uint64_t type, uint32_t *bytes)
{
    struct coreclr_definition definition = definition_of(objects, type);

    *bytes = definition.element_bytes;
    return definition.element;
}

static const GArray *fields_of(struct coreclr_objects *objects, struct type *type)
{
    if (type->fields)
        return type->fields;

    const struct coreclr_view *clr = objects->clr;
    const struct metadata *metadata =
        type->name ? coreclr_metadata_of(clr, type->definition.module) : NULL;
    uint32_t count =
        metadata ? MIN(metadata_stored_field_count(metadata, type->definition.row), MAX_FIELDS) : 0;
    struct memory_reader reader = process_reader(clr->process);
    g_autofree struct field_desc *descs = memory_array(
        &reader, memory_pointer(&reader, type->definition.class, clr->layout.class_fields), count,
        sizeof(*descs));

    type->fields = g_array_new(false, false, sizeof(struct named_field));
    for (uint32_t i = 0; descs && i < count; i++) {
        struct named_field field = {name_of_field(metadata_field_name(metadata, descs[i].row)),
                                    descs[i]};

        g_array_append_val(type->fields, field);
    }
    return type->fields;
}

static const struct field_desc *find_field(struct coreclr_objects *objects, uint64_t handle,
                                           const char *name)
{
    struct type *type = type_at(objects, handle);

    for (int i = 0; type && i < MAX_ANCESTORS;
         i++, type = type_at(objects, type->definition.parent)) {
        const GArray *fields = fields_of(objects, type);

        for (guint at = 0; at < fields->len; at++) {
            const struct named_field *field = &g_array_index(fields, struct named_field, at);

            if (!strcmp(field->name, name))
                return &field->desc;
        }
    }
    return NULL;
}

bool coreclr_field(struct coreclr_objects *objects, uint64_t type, const char *name,
                   struct coreclr_field *field)
{
    const struct field_desc *desc = find_field(objects, type, name);

    *field = (struct coreclr_field){0};
    if (!desc || desc->is_static)
        return false;
    *field = (struct coreclr_field){desc->offset, desc->element_type == ELEMENT_TYPE_VALUE,
                                    desc->element_type == ELEMENT_TYPE_CLASS};
    return true;
}

char *coreclr_field_at(struct coreclr_objects *objects, uint64_t handle, uint32_t offset)
{
    struct type *type = type_at(objects, handle);
    const struct named_field *best = NULL;

    for (int i = 0; type && !best && i < MAX_ANCESTORS;
         i++, type = type_at(objects, type->definition.parent)) {
        const GArray *fields = fields_of(objects, type);

        for (guint at = 0; at < fields->len; at++) {
            const struct named_field *field = &g_array_index(fields, struct named_field, at);

            if (!field->desc.is_static && field->desc.offset <= offset &&
                (!best || field->desc.offset > best->desc.offset))
                best = field;
        }
    }

    /* An async method's box has its locals in a struct, which is its last type argument. */
    uint64_t machine =
        best && !strcmp(best->name, "StateMachine") && best->desc.element_type == ELEMENT_TYPE_VALUE
            ? coreclr_last_argument(objects, handle)
            : 0;

    if (machine && definition_of(objects, machine).is_value &&
        !definition_of(objects, handle).is_value)
        return coreclr_field_at(objects, machine, offset - best->desc.offset);
    return best ? g_strdup(best->name) : NULL;
}

uint32_t coreclr_offset(struct coreclr_objects *objects, uint64_t type, const char *name)
{
    struct coreclr_field field;

    return coreclr_field(objects, type, name, &field) ? OBJECT_FIELDS_OFFSET + field.offset : 0;
}

uint64_t coreclr_value(struct coreclr_objects *objects, uint64_t object, const char *name,
                       size_t size)
{
    struct memory_reader reader = process_reader(objects->clr->process);
    uint32_t offset =
        coreclr_offset(objects, memory_pointer(&reader, object, 0) & ~TYPE_TAGS, name);

    return offset ? memory_field(&reader, object, offset, size) : 0;
}

size_t coreclr_offsets_like(struct coreclr_objects *objects, uint64_t type, const char *prefix,
                            uint32_t *offsets, size_t most)
{
    struct type *known = type_at(objects, type);
    const GArray *fields = known ? fields_of(objects, known) : NULL;
    size_t count = 0;

    for (guint i = 0; fields && i < fields->len && count < most; i++) {
        const struct named_field *field = &g_array_index(fields, struct named_field, i);

        if (!field->desc.is_static && g_str_has_prefix(field->name, prefix))
            offsets[count++] = field->desc.offset;
    }
    return count;
}

struct il_code coreclr_method_named(struct coreclr_objects *objects, uint64_t type,
                                    const char *name)
{
    struct coreclr_definition definition = definition_of(objects, type);
    const struct metadata *metadata =
        definition.module ? coreclr_metadata_of(objects->clr, definition.module) : NULL;

    if (!metadata)
        return (struct il_code){0};
    return (struct il_code){metadata_image(metadata)->base,
                            .token = metadata_method_named(metadata, definition.row, name)};
}

uint64_t coreclr_static(struct coreclr_objects *objects, uint64_t type, const char *name)
{
    const struct field_desc *desc = find_field(objects, type, name);
    uint64_t base =
        desc && desc->is_static && desc->element_type == ELEMENT_TYPE_CLASS
            ? coreclr_statics_base(objects->clr, type, definition_of(objects, type).module)
            : 0;

    return base ? base + desc->offset : 0;
}
