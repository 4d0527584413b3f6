#include "statics.h"

#include "coreclr_names.h"
#include "field_desc.h"
#include "loaded.h"
#include "names.h"

#include <allocbpf/event.h>
#include <allocbpf/units.h>

#define MAX_MODULES 65536
#define MAX_FIELDS 65535
#define LIST_FIRST_BLOCK 8
#define BLOCK_COUNT 8
#define BLOCK_ENTRIES 16

/* A MethodTable's flags. */
#define HAS_ELEMENTS 0x80000000U
#define IS_ARRAY 0x80000U
#define GENERIC_MASK 0x30U
#define GENERIC_INSTANCE 0x10U /* the others have no statics of their own */
#define IS_COLLECTIBLE 0x200000U
#define IS_COLLECTIBLE_ON_8 0x10000000U
#define HAS_DYNAMIC_STATICS_ON_8 6U
#define OPTIONAL_SLOTS_ON_8 0x1fU /* in the second flags; two of them fit into the fixed part */

/* In an EEClass. On .NET 8 a byte there gives the offset of a list of 32-bit counts. */
#define CLASS_COUNTS 50

/* On .NET 8 a Module's DomainLocalModule leads to the static references of all its types. Later,
 * each type has its own, which are found before its auxiliary data. */
#define MODULE_LOCALS_ON_8 1224
#define MODULE_INDEX_ON_8 1232
#define LOCALS_DYNAMIC_ON_8 8
#define LOCALS_REFERENCES_ON_8 32
#define REFERENCES_BEFORE_AUXILIARY 24
#define FIELDS_BEFORE_AUXILIARY 32
#define THREAD_INDEX_BEFORE_AUXILIARY 36
#define AUXILIARY_LOADER_MODULE 8
#define IS_NOT_INITIALISED UINT64_C(1)

struct field_counts {
    uint32_t instance, statics; /* the first with those that it inherits */
};

static struct memory_reader reader_of(const struct coreclr_view *clr)
{
    return (struct memory_reader){process_memory(clr->process), clr->pages};
}

/* An entry is a DomainAssembly, whose shape differs in each version. */
static uint64_t module_in(const struct coreclr_view *clr, struct memory_reader *reader,
                          uint64_t entry)
{
    if (clr->layout.major == 8)
        return memory_pointer(reader, entry, 24);
    return memory_pointer(reader, clr->layout.major == 9 ? entry : memory_pointer(reader, entry, 0),
                          16);
}

void coreclr_list_modules(const struct coreclr_view *clr, uint64_t domain, GArray *modules)
{
    struct memory_reader reader = reader_of(clr);
    uint64_t list = domain + clr->layout.domain_assemblies, block = list + LIST_FIRST_BLOCK;
    uint64_t left = at_most(memory_field(&reader, list, 0, 4), MAX_MODULES);

    for (uint64_t count = 1; block && left && count; block = memory_pointer(&reader, block, 0)) {
        count = at_most(memory_field(&reader, block, BLOCK_COUNT, 4), left);
        left -= count;
        for (uint64_t i = 0; i < count; i++) {
            uint64_t module =
                module_in(clr, &reader, memory_pointer(&reader, block, BLOCK_ENTRIES + 8 * i));

            if (module)
                g_array_append_val(modules, module);
        }
    }
}

bool coreclr_module_matches(const struct coreclr_view *clr, uint64_t module)
{
    const struct coreclr_layout *layout = &clr->layout;
    const struct metadata *metadata = coreclr_metadata_of(clr, module);
    struct memory_reader reader = reader_of(clr);

    return !metadata ||
           (memory_field(&reader, module + layout->module_types, layout->lookup_count, 4) ==
                metadata_type_count(metadata) + 1 &&
            memory_field(&reader, module + layout->module_methods, layout->lookup_count, 4) ==
                metadata_method_count(metadata) + 1);
}

static uint64_t class_of(const struct coreclr_view *clr, struct memory_reader *reader,
                         uint64_t type)
{
    uint64_t link = memory_pointer(reader, type, clr->layout.type_class);

    return link & 3 ? memory_pointer(reader, link & ~UINT64_C(3), clr->layout.type_class) : link;
}

static struct field_counts counts_of(const struct coreclr_view *clr, struct memory_reader *reader,
                                     uint64_t type)
{
    uint64_t class = class_of(clr, reader, type);
    size_t size = clr->layout.major == 8 ? 4 : 2;
    uint64_t first = size == 4 ? memory_field(reader, class, CLASS_COUNTS, 1) : CLASS_COUNTS;

    return (struct field_counts){(uint32_t)memory_field(reader, class, first, size),
                                 (uint32_t)memory_field(reader, class, first + 2 * size, size)};
}

uint64_t coreclr_dynamic_statics(struct memory_reader *reader, uint64_t table, uint64_t index)
{
    return index < memory_pointer(reader, table, 8)
               ? memory_pointer(
                     reader, memory_pointer(reader, memory_pointer(reader, table, 0), 16 * index),
                     0)
               : 0;
}

uint64_t coreclr_statics_base(const struct coreclr_view *clr, uint64_t type, uint64_t module)
{
    struct memory_reader reader = reader_of(clr);

    if (clr->layout.major == 8)
        return memory_pointer(&reader, memory_pointer(&reader, module, MODULE_LOCALS_ON_8),
                              LOCALS_REFERENCES_ON_8);

    uint64_t auxiliary = memory_pointer(&reader, type, clr->layout.type_auxiliary);

    return auxiliary ? memory_pointer(&reader, auxiliary - REFERENCES_BEFORE_AUXILIARY, 0) &
                           ~IS_NOT_INITIALISED
                     : 0;
}

/* Fills in what the type's fields share. A generic type has descriptions of its own: this returns
 * their address, or 0. */
static uint64_t find_places(const struct coreclr_view *clr, struct coreclr_static_field *field,
                            bool is_generic)
{
    const struct coreclr_layout *layout = &clr->layout;
    struct memory_reader reader = reader_of(clr);
    uint64_t type = field->type, module = memory_pointer(&reader, type, layout->type_module);

    field->base = coreclr_statics_base(clr, type, module);
    if (layout->major > 8) {
        uint64_t auxiliary = memory_pointer(&reader, type, layout->type_auxiliary);

        field->thread_index =
            memory_field(&reader, auxiliary - THREAD_INDEX_BEFORE_AUXILIARY, 0, 4);
        return is_generic ? memory_pointer(&reader, auxiliary - FIELDS_BEFORE_AUXILIARY, 0) : 0;
    }
    field->thread_index = memory_pointer(&reader, module, MODULE_INDEX_ON_8);
    if (!is_generic)
        return 0;

    int slots = __builtin_popcount(memory_field(&reader, type, layout->type_flags2, 2) &
                                   OPTIONAL_SLOTS_ON_8);
    uint64_t chunks = (memory_field(&reader, type, layout->type_virtual_count, 2) + 7) / 8;
    uint64_t info = type + layout->type_bytes + 8 * (chunks + (uint64_t)MAX(slots - 2, 0));

    field->type_index = memory_pointer(&reader, info, 8);
    field->base = coreclr_dynamic_statics(
        &reader, memory_pointer(&reader, module, MODULE_LOCALS_ON_8) + LOCALS_DYNAMIC_ON_8,
        field->type_index);
    return memory_pointer(&reader, info, 0);
}

static bool is_collectible(const struct coreclr_view *clr, uint32_t flags)
{
    return flags & (clr->layout.major == 8 ? IS_COLLECTIBLE_ON_8 : IS_COLLECTIBLE);
}

static void add_fields_of(const struct coreclr_view *clr, uint64_t type, GArray *fields)
{
    struct memory_reader reader = reader_of(clr);
    uint32_t flags = (uint32_t)memory_field(&reader, type, clr->layout.type_flags, 4);
    uint32_t low_flags = flags & HAS_ELEMENTS ? 0 : flags, generic = low_flags & GENERIC_MASK;

    if (type % 8 || (flags & HAS_ELEMENTS && flags & IS_ARRAY) || generic > GENERIC_INSTANCE ||
        is_collectible(clr, flags) ||
        (clr->layout.major == 8 && !generic && low_flags & HAS_DYNAMIC_STATICS_ON_8))
        return;

    struct field_counts counts = counts_of(clr, &reader, type);

    if (!counts.statics)
        return;

    uint64_t parent = memory_pointer(&reader, type, clr->layout.type_parent);
    struct coreclr_static_field field = {type, .type_index = NOT_DYNAMIC};
    uint64_t first = find_places(clr, &field, generic);
    struct field_desc desc;

    if (!generic)
        first = memory_pointer(&reader, class_of(clr, &reader, type), clr->layout.class_fields) +
                sizeof(desc) * (counts.instance - counts_of(clr, &reader, parent).instance);
    for (uint32_t i = 0;
         i < MIN(counts.statics, MAX_FIELDS) && fields->len < MAX_SNAPSHOT_ROOTS &&
         memory_read(&reader, first + i * sizeof(desc), &desc, sizeof(desc)) && desc.is_static;
         i++) {
        field.row = desc.row;
        field.offset = desc.offset;
        field.is_per_thread = desc.is_per_thread;
        /* A struct is in a box. */
        if (!desc.is_in_image &&
            (desc.element_type == ELEMENT_TYPE_CLASS || desc.element_type == ELEMENT_TYPE_VALUE))
            g_array_append_val(fields, field);
    }
}

void coreclr_list_statics(const struct coreclr_view *clr, uint64_t module, GArray *fields)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));

    coreclr_read_lookup_map(clr, module + clr->layout.module_types, types);
    coreclr_read_type_table(clr, module, types);
    for (guint i = 0; i < types->len; i++)
        add_fields_of(clr, g_array_index(types, uint64_t, i), fields);
}

char *coreclr_static_name(const struct coreclr_view *clr, const struct coreclr_static_field *field)
{
    struct coreclr_definition definition;
    g_autofree char *type = coreclr_type_name(clr, field->type);
    const struct metadata *metadata = coreclr_define_type(clr, field->type, &definition)
                                          ? coreclr_metadata_of(clr, definition.module)
                                          : NULL;
    g_autofree char *name =
        name_of_field(metadata ? metadata_field_name(metadata, field->row) : "");

    return g_strconcat(type ? type : NAME_UNKNOWN, ".", *name ? name : NAME_UNKNOWN, NULL);
}

uint64_t coreclr_loader_handle(const struct coreclr_view *clr, uint64_t type)
{
    const struct coreclr_layout *layout = &clr->layout;
    struct memory_reader reader = reader_of(clr);

    if (!is_collectible(clr, (uint32_t)memory_field(&reader, type, layout->type_flags, 4)))
        return 0;

    uint64_t module =
        layout->major == 8
            ? memory_pointer(&reader, type, layout->type_module)
            : memory_pointer(&reader, memory_pointer(&reader, type, layout->type_auxiliary),
                             AUXILIARY_LOADER_MODULE);

    return memory_pointer(&reader, memory_pointer(&reader, module, layout->module_loader),
                          layout->loader_handle);
}
