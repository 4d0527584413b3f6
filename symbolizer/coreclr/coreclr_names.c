#include "coreclr_names.h"

#include "names.h"
#include "perf_names.h"

#include <allocbpf/event.h>

#define MAX_MODULES 4096
#define LEAST_ARRAY_BYTES 24
#define LENGTH_OFFSET 8

/* A MethodTable's flags. With HAS_ELEMENTS, the low 16 bits are an element's size. */
#define HAS_ELEMENTS 0x80000000U
#define ELEMENT_SIZE_MASK 0xffffU
#define GENERIC_MASK 0x30U
#define GENERIC_DEFINITION 0x30U
#define ARRAY_MASK 0xc0000U
#define IS_ARRAY 0x80000U
#define IS_VALUE 0x40000U /* under the same mask */
#define IS_VECTOR 0x20000U

#define CANONICAL_MARKS UINT64_C(3) /* on a link to a MethodTable, in place of one to a class */
#define TYPE_DESC_MARK 2            /* on the handle of a type that has no MethodTable */
#define ELEMENT_TYPE_POINTER 0x0f
#define ELEMENT_TYPE_FUNCTION_POINTER 0x1b
#define TOKEN_PART_BITS 12

/* In a MethodTable's second flags, on .NET 8. */
#define EARLIER_SLOTS 0xf
#define ONLY_INTERFACE_MAP 2
#define HAS_MODULE_SLOT 0x10

enum method_class {
    METHOD_IL,
    METHOD_FCALL,
    METHOD_PINVOKE,
    METHOD_OF_DELEGATE,
    METHOD_OF_ARRAY,
    METHOD_INSTANTIATED,
    METHOD_COM,
    METHOD_DYNAMIC,
};

/* Of one name. */
struct name_reader {
    const struct coreclr_view *clr;
    const struct coreclr_layout *layout;
    struct memory_reader reader;
};

static struct name_reader reader_of(const struct coreclr_view *clr)
{
    return (struct name_reader){clr, &clr->layout, {process_memory(clr->process), clr->pages}};
}

static uint64_t field(struct name_reader *names, uint64_t structure, uint32_t offset, size_t size)
{
    return memory_field(&names->reader, structure, offset, size);
}

/* The MethodTable that an instantiation or an array shares its class with. */
static uint64_t canonical(struct name_reader *names, uint64_t type)
{
    uint64_t link = field(names, type, names->layout->type_class, 8);

    return link & CANONICAL_MARKS ? link & ~CANONICAL_MARKS : type;
}

static bool is_method_table(struct name_reader *names, uint64_t type)
{
    uint64_t owner = canonical(names, type),
             class = field(names, owner, names->layout->type_class, 8);

    return class && field(names, class, names->layout->class_type, 8) == owner;
}

/* On .NET 8 a MethodTable names the module that loaded it. If another one defines it, that is in
 * one of the optional slots: two in the fixed part, and the rest after the virtual methods' chunks.
 */
static uint64_t defining_module_on_8(struct name_reader *names, uint64_t type)
{
    const struct coreclr_layout *layout = names->layout;
    uint32_t flags = (uint32_t)field(names, type, layout->type_flags2, 2),
             earlier = flags & EARLIER_SLOTS;
    uint32_t slot = earlier == ONLY_INTERFACE_MAP ? 0 : (uint32_t)__builtin_popcount(earlier);

    if (!(flags & HAS_MODULE_SLOT))
        return field(names, type, layout->type_module, 8);
    if (slot > 1)
        slot += ((uint32_t)field(names, type, layout->type_virtual_count, 2) + 7) / 8;
    return field(names, type, layout->type_arguments + 8 * slot, 8);
}

static uint64_t module_of(struct name_reader *names, uint64_t type)
{
    return names->layout->major == 8 ? defining_module_on_8(names, canonical(names, type))
                                     : field(names, type, names->layout->type_module, 8);
}

static uint32_t row_of(struct name_reader *names, uint64_t type)
{
    uint32_t flags = (uint32_t)field(names, type, names->layout->type_flags2, 4);

    if (names->layout->major > 8)
        return flags >> 8;
    /* The highest value stands for all that do not fit. */
    return flags >> 16 == UINT16_MAX ? 0 : flags >> 16;
}

/* Where a module's PE file is loaded, or 0 if it was emitted. */
static uint64_t base_of(struct name_reader *names, uint64_t module)
{
    /* On .NET 8: its PEAssembly, that one's PEImage, and that one's loaded layout. */
    const uint32_t path[] = {names->layout->module_file, 8, 120, 8};

    if (names->layout->module_base)
        return field(names, module, names->layout->module_base, 8);
    for (size_t i = 0; i < G_N_ELEMENTS(path); i++)
        module = field(names, module, path[i], 8);
    return module;
}

static const struct metadata *metadata_of(struct name_reader *names, uint64_t module)
{
    struct metadata *metadata = g_hash_table_lookup(names->clr->modules, GSIZE_TO_POINTER(module));
    uint64_t base = metadata ? 0 : base_of(names, module);

    if (!base)
        return metadata;
    if (g_hash_table_size(names->clr->modules) >= MAX_MODULES)
        g_hash_table_remove_all(names->clr->modules);
    metadata = metadata_open(process_memory(names->clr->process), base);
    if (metadata)
        g_hash_table_insert(names->clr->modules, GSIZE_TO_POINTER(module), metadata);
    return metadata;
}

const struct metadata *coreclr_metadata_of(const struct coreclr_view *clr, uint64_t module)
{
    struct name_reader own = reader_of(clr), *names = &own;

    return metadata_of(names, module);
}

/* Rows that the module's file does not have were emitted, or added by hot reload. */
static char *metadata_name(struct name_reader *names, uint64_t type)
{
    uint64_t module = module_of(names, type);
    uint32_t row = row_of(names, type);
    const struct metadata *metadata = metadata_of(names, module);
    char *name = metadata ? metadata_type_name(metadata, row) : NULL;

    return name ? name : edited_metadata_name(names->clr, module, row, 0);
}

/* A type has a dictionary for each generic type that it derives from, its own last, and their
 * counts just before them. A dictionary begins with the arguments. */
static uint64_t own_dictionary(struct name_reader *names, uint64_t type, uint32_t *arguments)
{
    uint64_t dictionaries = field(names, type, names->layout->type_arguments, 8);
    uint32_t counts = (uint32_t)field(names, dictionaries - 4, 0, 4);

    *arguments = counts >> 16;
    return field(names, dictionaries - 8, 8 * (counts & UINT16_MAX), 8);
}

bool coreclr_define_type(const struct coreclr_view *clr, uint64_t type,
                         struct coreclr_definition *definition)
{
    struct name_reader own = reader_of(clr), *names = &own;
    uint32_t flags = (uint32_t)field(names, type, names->layout->type_flags, 4);

    *definition = (struct coreclr_definition){0};
    if (type % 8 || !is_method_table(names, type))
        return false;
    if ((flags & ARRAY_MASK) == IS_ARRAY) {
        definition->element = field(names, type, names->layout->type_arguments, 8);
        definition->element_bytes = flags & ELEMENT_SIZE_MASK;
        return !names->reader.failed;
    }
    definition->module = module_of(names, type);
    definition->is_value = (flags & ARRAY_MASK) == IS_VALUE;
    definition->row = row_of(names, type);
    definition->class = field(names, canonical(names, type), names->layout->type_class, 8);
    definition->parent = field(names, type, names->layout->type_parent, 8);
    if (!(flags & HAS_ELEMENTS) && flags & GENERIC_MASK) {
        uint32_t count = 0;
        uint64_t arguments = own_dictionary(names, type, &count);

        definition->last_argument = count ? field(names, arguments, 8 * (count - 1), 8) : 0;
    }
    return !names->reader.failed;
}

static char *pointer_name(struct type_speller *speller, struct name_reader *names,
                          uint64_t type_desc)
{
    uint64_t kind = field(names, type_desc, 0, 1);

    if (kind == ELEMENT_TYPE_FUNCTION_POINTER)
        return g_strdup("System.IntPtr"); /* as reflection used to have it */
    if (kind != ELEMENT_TYPE_POINTER)
        return NULL;

    uint64_t target = field(names, type_desc, names->layout->pointer_target, 8);

    return g_strconcat(type_speller_part(speller, target), "*", NULL);
}

static char *array_name(struct type_speller *speller, struct name_reader *names, uint64_t type,
                        uint32_t flags)
{
    uint64_t element = field(names, type, names->layout->type_arguments, 8);
    GString *name = g_string_new(type_speller_part(speller, element));
    /* Each dimension has a length and a lower bound. */
    uint32_t rank =
        ((uint32_t)field(names, type, names->layout->type_base_size, 4) - LEAST_ARRAY_BYTES) / 8;

    name_append_rank(name, flags & IS_VECTOR ? 1 : rank);
    return g_string_free(name, false);
}

static GPtrArray *arguments_of(struct type_speller *speller, struct name_reader *names,
                               uint64_t type)
{
    uint32_t count = 0;
    uint64_t own = own_dictionary(names, type, &count);
    GPtrArray *arguments = g_ptr_array_new();

    for (uint32_t i = 0; i < count && !type_speller_is_done(speller); i++)
        g_ptr_array_add(arguments, (char *)type_speller_part(speller, field(names, own, 8 * i, 8)));
    return arguments;
}

static char *spell_type(struct type_speller *speller, void *context, uint64_t handle)
{
    struct name_reader *names = context;

    if (handle & TYPE_DESC_MARK)
        return pointer_name(speller, names, handle - TYPE_DESC_MARK);

    uint32_t flags = (uint32_t)field(names, handle, names->layout->type_flags, 4);

    if ((flags & ARRAY_MASK) == IS_ARRAY)
        return array_name(speller, names, handle, flags);

    g_autofree char *name = metadata_name(names, handle);
    uint32_t generic = name && !(flags & HAS_ELEMENTS) ? flags & GENERIC_MASK : 0;
    g_autoptr(GPtrArray) arguments =
        generic && generic != GENERIC_DEFINITION ? arguments_of(speller, names, handle) : NULL;

    return name ? name_of_type(name, arguments) : NULL;
}

char *coreclr_type_name(const struct coreclr_view *clr, uint64_t handle)
{
    struct name_reader own = reader_of(clr), *names = &own;
    g_autofree char *name = type_speller_run(spell_type, names, handle);

    return names->reader.failed ? NULL : g_steal_pointer(&name);
}

char *coreclr_describe_type(const struct coreclr_view *clr, uint64_t method_table,
                            struct type_info *type)
{
    struct name_reader own = reader_of(clr), *names = &own;
    const struct coreclr_layout *layout = names->layout;

    uint32_t flags = (uint32_t)field(names, method_table, layout->type_flags, 4);

    type->base_bytes = (uint32_t)field(names, method_table, layout->type_base_size, 4);
    type->element_bytes = flags & HAS_ELEMENTS ? flags & ELEMENT_SIZE_MASK : 0;
    type->length_offset = LENGTH_OFFSET;
    type->is_value = (flags & ARRAY_MASK) == IS_VALUE;
    if (method_table % 8 || !type->base_bytes)
        return NULL;
    /* The GC fills gaps with something like an array of bytes that has no class. */
    type->is_filler = type->base_bytes == LEAST_ARRAY_BYTES && type->element_bytes == 1 &&
                      !field(names, method_table, layout->type_class, 8);
    if ((!type->is_filler && !is_method_table(names, method_table)) || names->reader.failed)
        return NULL;

    char *name = type->is_filler ? NULL : coreclr_type_name(clr, method_table);

    return name ? name : g_strdup(NAME_UNKNOWN);
}

static void describe_dynamic_method(struct name_reader *names, uint64_t method,
                                    struct code_info *code)
{
    g_autofree char *name =
        memory_string(&names->reader, field(names, method, names->layout->method_dynamic_name, 8));

    code->kind = SYMBOL_MANAGED;
    code->name = name ? coreclr_dynamic_method_name(name, &code->kind) : NULL;
    code->is_transient = code->kind == SYMBOL_MANAGED;
    code->dynamic_method = code->is_transient ? method : 0;
}

static uint64_t chunk_of(struct name_reader *names, uint64_t method)
{
    return method - 8 * field(names, method, names->layout->method_chunk_index, 1) -
           names->layout->chunk_bytes;
}

uint64_t coreclr_module_of_method(const struct coreclr_view *clr, uint64_t method)
{
    struct name_reader own = reader_of(clr), *names = &own;
    uint64_t module =
        module_of(names, field(names, chunk_of(names, method), names->layout->chunk_type, 8));

    return names->reader.failed ? 0 : module;
}

uint64_t coreclr_describe_method(const struct coreclr_view *clr, uint64_t method,
                                 struct code_info *code)
{
    struct name_reader own = reader_of(clr), *names = &own;
    const struct coreclr_layout *layout = names->layout;
    const uint32_t part = (1U << TOKEN_PART_BITS) - 1;

    enum method_class class = field(names, method, layout->method_flags, 2) & METHOD_DYNAMIC;

    if (class == METHOD_DYNAMIC) {
        describe_dynamic_method(names, method, code);
        return 0;
    }

    uint64_t chunk = chunk_of(names, method);
    uint32_t row = (uint32_t)(field(names, chunk, layout->chunk_token, 2) & part)
                       << TOKEN_PART_BITS |
                   (uint32_t)(field(names, method, layout->method_token, 2) & part);
    uint64_t type = field(names, chunk, layout->chunk_type, 8), module = module_of(names, type);
    uint32_t type_row = row_of(names, type);

    code->kind = SYMBOL_MANAGED;
    if (names->reader.failed)
        return 0;
    /* Its module may have taken the place of one whose unloading we did not hear of. */
    if (code->is_unloadable)
        g_hash_table_remove(names->clr->modules, GSIZE_TO_POINTER(module));

    const struct metadata *metadata = metadata_of(names, module);

    code->name = metadata ? metadata_method_name(metadata, TOKEN_METHOD_DEF | row) : NULL;
    if (code->name) {
        code->il.image = metadata_image(metadata)->base;
        code->il.token = TOKEN_METHOD_DEF | row;
        code->form = metadata_method_form(metadata, code->il.token);
    }
    if (!code->name && row)
        code->name = edited_metadata_name(names->clr, module, type_row, row);
    /* The others have no body that someone wrote. */
    code->kind = class == METHOD_IL || class == METHOD_INSTANTIATED ? coreclr_kind_of(code->name)
                                                                    : SYMBOL_RUNTIME;
    return code->name ? module : 0;
}
