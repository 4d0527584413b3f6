#include "mono_fields.h"

#include "jit_table.h"
#include "mono_names.h"
#include "names.h"

#define MAX_FIELDS 65536
#define MAX_ANCESTORS 64
#define OBJECT_HEADER_BYTES 16 /* which a struct's offsets include too */

#define CLASS_VTABLE_SLOTS 84
#define CLASS_FIELDS 144
#define VTABLE_SLOTS 72 /* which the address of the static fields follows */
#define TYPE_ATTRIBUTES 8
#define IS_STATIC 0x10
#define IS_LITERAL 0x40

struct field {
    uint64_t type, name, class;
    int32_t offset, unused;
};

/* Nothing says how many a class has but that the next is no longer its own. */
static void add_fields(const struct mono_view *mono, uint64_t class, bool are_static,
                       GArray *fields)
{
    struct memory_reader memory = process_reader(mono->process);
    uint64_t first = memory_pointer(&memory, class, CLASS_FIELDS);
    struct field field;

    for (uint64_t i = 0; first && fields->len < MAX_FIELDS && i < MAX_FIELDS &&
                         memory_read(&memory, first + i * sizeof(field), &field, sizeof(field)) &&
                         field.class == class;
         i++) {
        uint64_t kind =
            memory_field(&memory, field.type, TYPE_ATTRIBUTES, 2) & (IS_STATIC | IS_LITERAL);

        if (kind == (are_static ? IS_STATIC : 0) && field.offset >= 0)
            g_array_append_val(fields, field);
    }
}

/* The caller owns the result. */
static GArray *fields_of(const struct mono_view *mono, uint64_t class, bool are_static)
{
    GArray *fields = g_array_new(false, false, sizeof(struct field));
    struct memory_reader memory = process_reader(mono->process);

    for (int i = 0; class && i < (are_static ? 1 : MAX_ANCESTORS);
         i++, class = memory_pointer(&memory, class, mono->layout.class_parent))
        add_fields(mono, class, are_static, fields);
    return fields;
}

static char *name_of(const struct mono_view *mono, const struct field *field)
{
    g_autofree char *name = field ? process_string(mono->process, field->name) : NULL;

    return name ? name_of_field(name) : NULL;
}

/* A struct's references lie inside its field. */
static char *name_at(const struct mono_view *mono, uint64_t class, bool is_static, uint32_t offset)
{
    g_autoptr(GArray) fields = fields_of(mono, class, is_static);
    const struct field *holder = NULL;

    for (guint i = 0; i < fields->len; i++) {
        const struct field *field = &g_array_index(fields, struct field, i);

        if ((uint32_t)field->offset <= offset && (!holder || field->offset > holder->offset))
            holder = field;
    }
    return name_of(mono, holder);
}

static uint64_t class_of(const struct mono_view *mono, uint64_t vtable)
{
    struct memory_reader memory = process_reader(mono->process);

    return memory_pointer(&memory, vtable, mono->layout.vtable_class);
}

/* 0 if it is no array. */
static uint64_t element_of(const struct mono_view *mono, uint64_t class)
{
    struct memory_reader memory = process_reader(mono->process);

    return memory_field(&memory, class, mono->layout.class_rank, 1)
               ? memory_pointer(&memory, class, mono->layout.class_element)
               : 0;
}

char *mono_field_at(const struct mono_view *mono, uint64_t vtable, uint32_t offset)
{
    uint64_t class = class_of(mono, vtable), element = element_of(mono, class);

    if (!element)
        return name_at(mono, class, false, offset);
    return mono_class_is_value(mono, element)
               ? name_at(mono, element, false, offset + OBJECT_HEADER_BYTES)
               : NULL;
}

uint32_t mono_field_offset(const struct mono_view *mono, uint64_t vtable, const char *name)
{
    g_autoptr(GArray) fields = fields_of(mono, class_of(mono, vtable), false);

    for (guint i = 0; i < fields->len; i++) {
        const struct field *field = &g_array_index(fields, struct field, i);
        g_autofree char *own = name_of(mono, field);

        if (!g_strcmp0(own, name))
            return (uint32_t)field->offset;
    }
    return 0;
}

GHashTable *mono_static_owners(const struct mono_view *mono)
{
    GHashTable *owners = g_hash_table_new(NULL, NULL);
    g_autoptr(PageCache) pages = g_new0(PageCache, 1);
    struct memory_reader memory = {process_memory(mono->process), pages};
    uint64_t domains[MAX_MONO_DOMAINS];

    for (size_t left = mono_read_domains(mono, domains); left--;) {
        uint32_t count = 0;
        g_autofree uint64_t *vtables = mono_read_vtables(mono, domains[left], &count);

        for (uint32_t i = 0; vtables && i < count; i++) {
            uint64_t class = memory_pointer(&memory, vtables[i], mono->layout.vtable_class);
            uint64_t slots = memory_field(&memory, class, CLASS_VTABLE_SLOTS, 4);
            uint64_t statics = memory_pointer(&memory, vtables[i], VTABLE_SLOTS + 8 * slots);

            g_hash_table_insert(owners, GSIZE_TO_POINTER(statics), GSIZE_TO_POINTER(class));
        }
    }
    return owners;
}

char *mono_static_name(const struct mono_view *mono, uint64_t class, uint32_t offset)
{
    g_autofree char *field = name_at(mono, class, true, offset);
    g_autofree char *type = field ? mono_class_name(mono, class) : NULL;

    return type ? g_strconcat(type, ".", field, NULL) : NULL;
}

bool mono_is_ephemeron_array(const struct mono_view *mono, uint64_t vtable)
{
    uint64_t element = element_of(mono, class_of(mono, vtable));
    g_autofree char *name = element ? mono_class_name(mono, element) : NULL;

    return !g_strcmp0(name, "System.Runtime.CompilerServices.Ephemeron");
}
