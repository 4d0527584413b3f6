#include "mono_names.h"

#include "names.h"

#define INSTANCE_COUNT_MASK 0x3fffff

#define WRAPPER_SHIFT 2
#define WRAPPER_MASK 31
#define WRAPPER_DYNAMIC_METHOD 15
#define METHOD_IS_FREEABLE (1U << 9)

/* The kinds of MonoType that hold more than a name. */
enum {
    KIND_POINTER = 0x0f,
    KIND_VALUE_TYPE = 0x11,
    KIND_CLASS = 0x12,
    KIND_TYPE_PARAMETER = 0x13,
    KIND_ARRAY = 0x14,
    KIND_GENERIC_INSTANCE = 0x15,
    KIND_FUNCTION_POINTER = 0x1b,
    KIND_VECTOR = 0x1d,
    KIND_METHOD_PARAMETER = 0x1e,
};

struct name_reader {
    const struct mono_layout *layout;
    struct memory_reader memory;
};

static struct name_reader reader_of(const struct mono_view *mono)
{
    return (struct name_reader){&mono->layout, {process_memory(mono->process), mono->pages}};
}

static char *string_field(struct name_reader *reader, uint64_t structure, uint32_t offset)
{
    return memory_string(&reader->memory, memory_pointer(&reader->memory, structure, offset));
}

static char *metadata_name(struct name_reader *reader, uint64_t klass)
{
    const struct mono_layout *layout = reader->layout;
    g_autoptr(GString) name = g_string_new(NULL);

    for (int depth = 0; klass; depth++) {
        g_autofree char *space = string_field(reader, klass, layout->class_namespace);
        g_autofree char *own = string_field(reader, klass, layout->class_name);

        if (depth == MAX_TYPE_NESTING || !name_prepend_type(name, space, own))
            return NULL;
        klass = memory_pointer(&reader->memory, klass, layout->class_outer);
    }
    return name->len ? g_strdup(name->str) : NULL;
}

static char *plain_name(struct name_reader *reader, uint64_t klass, const GPtrArray *arguments)
{
    g_autofree char *name = metadata_name(reader, klass);

    return name ? name_of_type(name, arguments) : NULL;
}

static char *generic_name(struct type_speller *speller, struct name_reader *reader,
                          uint64_t generic_class)
{
    struct memory_reader *memory = &reader->memory;
    uint64_t instance = memory_pointer(memory, generic_class, MONO_GENERIC_CLASS_INSTANCE);
    uint64_t count = memory_field(memory, instance, MONO_INSTANCE_COUNT, 4) & INSTANCE_COUNT_MASK;
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();

    for (uint64_t i = 0; i < count && !type_speller_is_done(speller); i++) {
        uint64_t type = memory_pointer(memory, instance, MONO_INSTANCE_TYPES + 8 * i);

        g_ptr_array_add(arguments, (char *)type_speller_part(speller, type));
    }
    return plain_name(reader, memory_pointer(memory, generic_class, MONO_GENERIC_CLASS_OPEN),
                      arguments);
}

static char *array_name(struct type_speller *speller, uint64_t element_type, unsigned rank)
{
    GString *name = g_string_new(type_speller_part(speller, element_type));

    name_append_rank(name, rank);
    return g_string_free(name, false);
}

static char *spell_type(struct type_speller *speller, void *context, uint64_t type)
{
    struct name_reader *reader = context;
    struct memory_reader *memory = &reader->memory;
    uint32_t class_type = reader->layout->class_type;
    unsigned kind = (unsigned)memory_field(memory, type, MONO_TYPE_KIND, 1);
    uint64_t data = memory_pointer(memory, type, MONO_TYPE_DATA);

    switch (kind) {
    case KIND_CLASS:
    case KIND_VALUE_TYPE:
        return plain_name(reader, data, NULL);
    case KIND_GENERIC_INSTANCE:
        return generic_name(speller, reader, data);
    case KIND_VECTOR:
        return array_name(speller, data + class_type, 1);
    case KIND_ARRAY:
        return array_name(speller,
                          memory_pointer(memory, data, MONO_ARRAY_TYPE_ELEMENT) + class_type,
                          (unsigned)memory_field(memory, data, MONO_ARRAY_TYPE_RANK, 1));
    case KIND_POINTER:
        return g_strconcat(type_speller_part(speller, data), "*", NULL);
    case KIND_FUNCTION_POINTER:
        return g_strdup("delegate*");
    case KIND_TYPE_PARAMETER:
    case KIND_METHOD_PARAMETER:
        return g_strdup("T");
    default:
        return g_strdup(name_of_element_type(kind));
    }
}

char *mono_class_name(const struct mono_view *mono, uint64_t klass)
{
    struct name_reader reader = reader_of(mono);
    g_autofree char *name =
        klass ? type_speller_run(spell_type, &reader, klass + mono->layout.class_type) : NULL;

    return reader.memory.failed ? NULL : g_steal_pointer(&name);
}

bool mono_class_is_value(const struct mono_view *mono, uint64_t klass)
{
    struct name_reader reader = reader_of(mono);
    g_autofree char *parent =
        metadata_name(&reader, memory_pointer(&reader.memory, klass, mono->layout.class_parent));

    return !g_strcmp0(parent, "System.ValueType") || !g_strcmp0(parent, "System.Enum");
}

static const char *const wrapper_types[] = {
    "none",
    "delegate-invoke",
    "delegate-begin-invoke",
    "delegate-end-invoke",
    "runtime-invoke",
    "native-to-managed",
    "managed-to-native",
    "managed-to-managed",
    "remoting-invoke",
    "remoting-invoke-with-check",
    "xdomain-invoke",
    "xdomain-dispatch",
    "ldfld",
    "stfld",
    "synchronized",
    "dynamic-method",
    "castclass",
    "proxy_isinst",
    "stelemref",
    "unbox",
    "ldflda",
    "write-barrier",
    "other",
    "cominterop-invoke",
    "cominterop",
    "alloc",
};

char *mono_wrapper_name(unsigned wrapper_type, const char *method)
{
    const char *type =
        wrapper_type < G_N_ELEMENTS(wrapper_types) ? wrapper_types[wrapper_type] : "?";

    return g_strdup_printf("(wrapper %s)%s%s", type, method ? " " : "", method ? method : "");
}

char *mono_trampoline_name(const char *name)
{
    return g_strdup_printf("(trampoline)%s%s", name ? " " : "", name ? name : "");
}

static char *method_name(unsigned wrapper_type, const char *type, const char *method,
                         enum symbol_kind *kind)
{
    *kind =
        wrapper_type && wrapper_type != WRAPPER_DYNAMIC_METHOD ? SYMBOL_RUNTIME : SYMBOL_MANAGED;
    if (!type || !method)
        return NULL;
    if (wrapper_type == WRAPPER_DYNAMIC_METHOD)
        return name_of_dynamic_method(method);

    g_autofree char *name = name_of_method(type, method);

    return wrapper_type ? mono_wrapper_name(wrapper_type, name) : g_steal_pointer(&name);
}

void mono_describe_method(const struct mono_view *mono, uint64_t method, struct code_info *code)
{
    struct name_reader reader = reader_of(mono);
    uint64_t flags = memory_field(&reader.memory, method, MONO_METHOD_FLAGS, 2);
    unsigned wrapper_type = flags >> WRAPPER_SHIFT & WRAPPER_MASK;
    uint64_t klass = memory_pointer(&reader.memory, method, mono->layout.method_class);
    g_autofree char *type = metadata_name(&reader, klass);
    g_autofree char *name = string_field(&reader, method, mono->layout.method_name);

    code->name = method_name(wrapper_type, reader.memory.failed ? NULL : type, name, &code->kind);
    code->is_transient = flags & METHOD_IS_FREEABLE;
    if (wrapper_type || !code->name)
        return;
    code->il.token = (uint32_t)memory_field(&reader.memory, method, mono->layout.method_token, 4);
    code->il.image = memory_pointer(&reader.memory,
                                    memory_pointer(&reader.memory, klass, mono->layout.class_image),
                                    MONO_IMAGE_BYTES);
}

/* Cuts off a final <...>. Compilers also begin names with one, as in <Module>, and that stays. */
static void cut_type_arguments(char *name)
{
    int depth = 0;

    if (!g_str_has_suffix(name, ">"))
        return;
    for (size_t at = strlen(name) - 1; at > 0; at--) {
        depth += (name[at] == '>') - (name[at] == '<');
        if (depth)
            continue;
        if (name[at - 1] != '/' && name[at - 1] != '.')
            name[at] = '\0';
        return;
    }
}

/* The map has keywords for the types that have an ELEMENT_TYPE of their own. */
static const char *expand_keyword(const char *type)
{
    static const char *const keywords[] = {
        [0x01] = "void",    [0x02] = "bool",   [0x03] = "char",       [0x04] = "sbyte",
        [0x05] = "byte",    [0x06] = "int16",  [0x07] = "uint16",     [0x08] = "int",
        [0x09] = "uint",    [0x0a] = "long",   [0x0b] = "ulong",      [0x0c] = "single",
        [0x0d] = "double",  [0x0e] = "string", [0x16] = "typedbyref", [0x18] = "intptr",
        [0x19] = "uintptr", [0x1c] = "object",
    };

    for (unsigned i = 0; i < G_N_ELEMENTS(keywords); i++) {
        if (!g_strcmp0(keywords[i], type))
            return name_of_element_type(i);
    }
    return type;
}

/* Moves `text` past "(wrapper TYPE) " and returns the type's number, or 0. */
static unsigned take_wrapper_type(char **text)
{
    for (unsigned i = 1; **text == '(' && i < G_N_ELEMENTS(wrapper_types); i++) {
        g_autofree char *prefix = mono_wrapper_name(i, "");

        if (g_str_has_prefix(*text, prefix)) {
            *text += strlen(prefix);
            return i;
        }
    }
    return 0;
}

char *mono_respell(const char *perf_map_name, enum symbol_kind *kind)
{
    g_autofree char *copy = g_strdup(perf_map_name);
    char *type = copy;
    unsigned wrapper_type = take_wrapper_type(&type);
    char *colon = strchr(type, ':');
    char *signature = colon ? g_strrstr(colon, " (") : NULL;

    if (!signature) {
        *kind = SYMBOL_RUNTIME;
        return mono_trampoline_name(perf_map_name);
    }
    *colon = *signature = '\0';
    cut_type_arguments(type);
    cut_type_arguments(colon + 1);
    return method_name(wrapper_type, expand_keyword(g_strdelimit(type, "/", '+')), colon + 1, kind);
}
