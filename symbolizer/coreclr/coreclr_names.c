#include "coreclr_names.h"

#include "metadata.h"
#include "names.h"
#include "perf_names.h"

#include <allocbpf/event.h>

#define MAX_TYPES_IN_NAME 512
#define MAX_TYPE_DEPTH 32
#define MAX_MODULES 4096
#define LEAST_ARRAY_BYTES 24
#define LENGTH_OFFSET 8

/* A MethodTable's flags. With HAS_ELEMENTS, the low 16 bits are an element's size. */
#define HAS_ELEMENTS 0x80000000U
#define ELEMENT_SIZE_MASK 0xffffU
#define GENERIC_MASK 0x30U
#define ARRAY_MASK 0xc0000U
#define IS_ARRAY 0x80000U
#define IS_VECTOR 0x20000U

#define CANONICAL_MARKS UINT64_C(3) /* on a link to a MethodTable, in place of one to a class */
#define TYPE_DESC_MARK 2            /* on the handle of a type that has no MethodTable */
#define ELEMENT_TYPE_POINTER 0x0f
#define TOKEN_PART_BITS 12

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

struct coreclr_names {
    const struct coreclr_view *clr;
    GHashTable *modules; /* Module -> struct metadata, or NULL */
    unsigned types_left; /* in the name that is being made */
};

struct coreclr_names *coreclr_names_new(const struct coreclr_view *clr)
{
    struct coreclr_names *names = g_new0(struct coreclr_names, 1);

    names->clr = clr;
    names->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)metadata_free);
    return names;
}

void coreclr_names_free(struct coreclr_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->modules);
    g_free(names);
}

void coreclr_names_forget(struct coreclr_names *names)
{
    g_hash_table_remove_all(names->modules);
}

static uint64_t field(const struct coreclr_view *clr, uint64_t structure, uint32_t offset,
                      size_t size)
{
    return structure ? process_uint(clr->process, structure + offset, size) : 0;
}

/* The MethodTable that an instantiation or an array shares its class with. */
static uint64_t canonical(const struct coreclr_view *clr, uint64_t type)
{
    uint64_t link = field(clr, type, clr->layout.type_class, 8);

    return link & CANONICAL_MARKS ? link & ~CANONICAL_MARKS : type;
}

static bool is_method_table(const struct coreclr_view *clr, uint64_t type)
{
    uint64_t owner = canonical(clr, type), class = field(clr, owner, clr->layout.type_class, 8);

    return class && field(clr, class, clr->layout.class_type, 8) == owner;
}

/* On .NET 8 a MethodTable names the module that loaded it. If another one defines it, that is in
 * one of the optional slots: two in the fixed part, and the rest after the virtual methods' chunks.
 */
static uint64_t defining_module_on_8(const struct coreclr_view *clr, uint64_t type)
{
    enum {
        EARLIER_SLOTS = 0xf,
        ONLY_INTERFACE_MAP = 2,
        HAS_MODULE_SLOT = 0x10
    };
    const struct coreclr_layout *layout = &clr->layout;
    uint32_t flags = (uint32_t)field(clr, type, layout->type_flags2, 2),
             earlier = flags & EARLIER_SLOTS;
    uint32_t slot = earlier == ONLY_INTERFACE_MAP ? 0 : (uint32_t)__builtin_popcount(earlier);

    if (!(flags & HAS_MODULE_SLOT))
        return field(clr, type, layout->type_module, 8);
    if (slot > 1)
        slot += ((uint32_t)field(clr, type, layout->type_virtual_count, 2) + 7) / 8;
    return field(clr, type, layout->type_arguments + 8 * slot, 8);
}

static uint64_t module_of(const struct coreclr_view *clr, uint64_t type)
{
    return clr->layout.major == 8 ? defining_module_on_8(clr, canonical(clr, type))
                                  : field(clr, type, clr->layout.type_module, 8);
}

static uint32_t row_of(const struct coreclr_view *clr, uint64_t type)
{
    uint32_t flags = (uint32_t)field(clr, type, clr->layout.type_flags2, 4);

    return flags >> (clr->layout.major == 8 ? 16 : 8);
}

/* Where a module's PE file is loaded, or 0 if it was emitted. */
static uint64_t base_of(const struct coreclr_view *clr, uint64_t module)
{
    /* On .NET 8: its PEAssembly, that one's PEImage, and that one's loaded layout. */
    static const uint32_t path[] = {272, 8, 120, 8};

    if (clr->layout.module_base)
        return field(clr, module, clr->layout.module_base, 8);
    for (size_t i = 0; i < G_N_ELEMENTS(path); i++)
        module = field(clr, module, path[i], 8);
    return module;
}

static struct metadata *read_metadata(const struct coreclr_view *clr, uint64_t module)
{
    int fd = process_memory_fd(clr->process);
    uint64_t base = base_of(clr, module);

    if (base)
        return metadata_open(fd, pe_image_find_metadata(fd, base));

    /* The runtime replaces its copy as an emitted module grows. The bytes follow their size, or on
     * .NET 8 a pointer to them does. */
    uint64_t copy = field(clr, module, clr->layout.module_emitted_metadata, 8);
    uint64_t bytes = clr->layout.major == 8 ? field(clr, copy, 16, 8) : copy + 4;

    return metadata_read(fd, (struct code_range){bytes, field(clr, copy, 0, 4)});
}

/* Asks the metadata of the module that defines `type`, anew if it may have grown. */
static char *look_up(struct coreclr_names *names, uint64_t type,
                     char *(*name_of)(const struct metadata *, uint32_t), uint32_t number)
{
    uint64_t module = module_of(names->clr, type);
    struct metadata *metadata = g_hash_table_lookup(names->modules, GSIZE_TO_POINTER(module));
    char *name = metadata ? name_of(metadata, number) : NULL;

    if (name || !module)
        return name;
    if (g_hash_table_size(names->modules) >= MAX_MODULES)
        coreclr_names_forget(names);
    metadata = read_metadata(names->clr, module);
    g_hash_table_insert(names->modules, GSIZE_TO_POINTER(module), metadata);
    return metadata ? name_of(metadata, number) : NULL;
}

static char *type_name(struct coreclr_names *names, uint64_t handle, int depth);

static char *pointer_name(struct coreclr_names *names, uint64_t type_desc, int depth)
{
    const struct coreclr_view *clr = names->clr;

    if (field(clr, type_desc, 0, 1) != ELEMENT_TYPE_POINTER)
        return g_strdup("System.IntPtr"); /* a function pointer, as reflection used to have it */

    g_autofree char *target =
        type_name(names, field(clr, type_desc, clr->layout.pointer_target, 8), depth);

    return g_strconcat(target, "*", NULL);
}

static char *array_name(struct coreclr_names *names, uint64_t type, uint32_t flags, int depth)
{
    const struct coreclr_view *clr = names->clr;
    g_autofree char *element =
        type_name(names, field(clr, type, clr->layout.type_arguments, 8), depth);
    GString *name = g_string_new(element);
    /* Each dimension has a length and a lower bound. */
    uint32_t rank =
        ((uint32_t)field(clr, type, clr->layout.type_base_size, 4) - LEAST_ARRAY_BYTES) / 8;

    name_append_rank(name, flags & IS_VECTOR ? 1 : rank);
    return g_string_free(name, false);
}

/* A type has a dictionary for each generic type that it derives from, its own last, and their
 * counts just before them. A dictionary begins with the arguments. */
static GPtrArray *arguments_of(struct coreclr_names *names, uint64_t type, int depth)
{
    const struct coreclr_view *clr = names->clr;
    uint64_t dictionaries = field(clr, type, clr->layout.type_arguments, 8);
    uint32_t counts = (uint32_t)field(clr, dictionaries - 4, 0, 4);
    uint64_t own = field(clr, dictionaries - 8, 8 * (counts & UINT16_MAX), 8);
    GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t i = 0; i < counts >> 16 && names->types_left; i++)
        g_ptr_array_add(arguments, type_name(names, field(clr, own, 8 * i, 8), depth));
    return arguments;
}

static char *type_name(struct coreclr_names *names, uint64_t handle, int depth)
{
    const struct coreclr_view *clr = names->clr;

    if (!names->types_left || depth++ == MAX_TYPE_DEPTH)
        return g_strdup("...");
    names->types_left--;
    if (handle & TYPE_DESC_MARK)
        return pointer_name(names, handle - TYPE_DESC_MARK, depth);

    uint32_t flags = (uint32_t)field(clr, handle, clr->layout.type_flags, 4);

    if ((flags & ARRAY_MASK) == IS_ARRAY)
        return array_name(names, handle, flags, depth);

    g_autofree char *name = look_up(names, handle, metadata_type_name, row_of(clr, handle));
    bool is_generic = name && !(flags & HAS_ELEMENTS) && flags & GENERIC_MASK;
    g_autoptr(GPtrArray) arguments = is_generic ? arguments_of(names, handle, depth) : NULL;

    return name ? name_of_type(name, arguments) : g_strdup(NAME_UNKNOWN);
}

char *coreclr_describe_type(struct coreclr_names *names, uint64_t method_table,
                            struct type_info *type)
{
    const struct coreclr_view *clr = names->clr;
    uint32_t flags = (uint32_t)field(clr, method_table, clr->layout.type_flags, 4);

    type->base_bytes = (uint32_t)field(clr, method_table, clr->layout.type_base_size, 4);
    type->element_bytes = flags & HAS_ELEMENTS ? flags & ELEMENT_SIZE_MASK : 0;
    type->length_offset = LENGTH_OFFSET;
    if (method_table % 8 || !type->base_bytes)
        return NULL;
    /* The collector fills gaps with something like an array of bytes that has no class. */
    type->is_filler = type->base_bytes == LEAST_ARRAY_BYTES && type->element_bytes == 1 &&
                      !field(clr, method_table, clr->layout.type_class, 8);
    if (type->is_filler)
        return g_strdup(NAME_UNKNOWN);
    names->types_left = MAX_TYPES_IN_NAME;
    return is_method_table(clr, method_table) ? type_name(names, method_table, 0) : NULL;
}

static void describe_dynamic_method(const struct coreclr_view *clr, uint64_t method,
                                    struct code_info *code)
{
    g_autofree char *name =
        process_string(clr->process, field(clr, method, clr->layout.method_dynamic_name, 8));

    code->name = name ? coreclr_dynamic_method_name(name, &code->kind) : NULL;
    code->is_transient = code->kind == SYMBOL_MANAGED;
}

void coreclr_describe_method(struct coreclr_names *names, uint64_t method, struct code_info *code)
{
    const struct coreclr_view *clr = names->clr;
    const struct coreclr_layout *layout = &clr->layout;
    const uint32_t part = (1U << TOKEN_PART_BITS) - 1;
    enum method_class class = field(clr, method, layout->method_flags, 2) & METHOD_DYNAMIC;

    if (class == METHOD_DYNAMIC) {
        describe_dynamic_method(clr, method, code);
        return;
    }

    uint64_t chunk =
        method - 8 * field(clr, method, layout->method_chunk_index, 1) - layout->chunk_bytes;
    uint64_t row = (field(clr, chunk, layout->chunk_token, 2) & part) << TOKEN_PART_BITS |
                   (field(clr, method, layout->method_token, 2) & part);

    uint64_t type = field(clr, chunk, layout->chunk_type, 8);

    /* Its module may have taken the place of one whose unloading we did not hear of. */
    if (code->is_unloadable)
        g_hash_table_remove(names->modules, GSIZE_TO_POINTER(module_of(clr, type)));
    code->name = look_up(names, type, metadata_method_name, TOKEN_METHOD_DEF | (uint32_t)row);
    if (code->name && g_str_has_suffix(code->name, ".MoveNext") && strstr(code->name, ">d"))
        code->form = metadata_state_machine(
            g_hash_table_lookup(names->modules, GSIZE_TO_POINTER(module_of(clr, type))),
            row_of(clr, type));
    /* The others have no body that someone wrote. */
    code->kind = class == METHOD_IL || class == METHOD_INSTANTIATED ? coreclr_kind_of(code->name)
                                                                    : SYMBOL_RUNTIME;
}
