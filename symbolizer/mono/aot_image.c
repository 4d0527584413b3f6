#include "aot_image.h"

#include "arch/program.h"
#include "mono_names.h"
#include "seq_points.h"

#define OLDEST_FORMAT 171 /* Mono 6.8 */
#define NEWEST_FORMAT 172 /* Mono 6.12 */
#define MAX_INDIRECTIONS 8
#define ASSEMBLY_VERSION_BYTES 20

/* MonoAotFileInfo */
enum {
    INFO_VERSION = 0,
    INFO_GOT = 8,
    INFO_METHOD_CALLS = 64,
    INFO_BLOB = 88,
    INFO_CLASS_NAMES = 96,
    INFO_FRAME_OFFSETS = 120,
    INFO_EXTRA_METHODS = 136,
    INFO_ASSEMBLIES = 160,
    INFO_UNWIND_DATA = 280,
    INFO_METHOD_COUNT = 324,
};

/* Mono's MonoAotModule for the image, and where in the image's GOT it is. */
enum {
    GOT_MODULE = 32,
    MODULE_GOT = 8,
    MODULE_METHODS_LOADED = 264,
    MODULE_CLASS_NAMES = 272,
};

/* The top byte of a method reference, where it is not the index of an assembly. */
enum {
    METHOD_FIRST_SPECIAL = 240,
    METHOD_NO_TRAMPOLINE = 251,
    METHOD_WRAPPER = 252,
    METHOD_GENERIC_INSTANCE = 253,
    METHOD_TOKEN = 254,
    METHOD_IN_BLOB = 255,
};

/* The first number of a class reference. */
enum {
    CLASS_HERE = 1,
    CLASS_ELSEWHERE = 2,
    CLASS_TOKEN = 3,
    CLASS_IN_BLOB = 7,
};

struct aot_method {
    struct code_range range;
    uint32_t index, unwind_offset, frame_offset;
};

struct aot_image {
    struct elf_image *elf;
    uint64_t info;
    struct assembly_source source; /* of the search that is under way */
    struct cursor blob, unwind_data, extra_methods, assemblies;
    GArray *methods; /* struct aot_method, sorted */
};

static struct cursor table_at(const struct elf_image *elf, uint64_t pointer)
{
    uint64_t address = elf_image_pointer(elf, pointer);

    return address ? elf_image_bytes(elf, address) : (struct cursor){.failed = true};
}

static void add_method(struct aot_image *image, uint32_t index, uint64_t start, uint32_t frame_at)
{
    struct cursor frame = cursor_at(image->blob, frame_at);
    uint32_t flags = cursor_packed(&frame);
    struct aot_method method = {.range.start = start, .index = index, .frame_offset = frame_at};

    if (flags & FRAME_IS_LLVM || !(flags & FRAME_HAS_SIZE))
        return;
    method.unwind_offset = cursor_packed(&frame);
    if (flags & FRAME_HAS_HOLES)
        cursor_packed(&frame);
    method.range.size = cursor_packed(&frame);
    if (!frame.failed)
        g_array_append_val(image->methods, method);
}

/* Each method has a call instruction in one table, and the offset of its frame data in another.
 * Those come in groups of one whole value and then differences. */
static void read_methods(struct aot_image *image, uint64_t info, uint64_t count)
{
    uint64_t first_call = elf_image_pointer(image->elf, info + INFO_METHOD_CALLS);
    struct cursor calls = elf_image_bytes(image->elf, first_call);
    struct cursor offsets = table_at(image->elf, info + INFO_FRAME_OFFSETS);
    uint64_t group_size = cursor_uint_at(offsets, 4, 4), groups = cursor_uint_at(offsets, 8, 4);
    uint32_t frame_at = 0;

    /* The groups lie end to end, after an index of them that we do not need. */
    offsets = cursor_at(offsets, 16 + groups * cursor_uint_at(offsets, 12, 4));
    for (uint32_t i = 0; group_size && i < count && !offsets.failed && cursor_left(&calls); i++) {
        uint64_t start = code_take_call(&calls, first_call);

        frame_at = (i % group_size ? frame_at : 0) + cursor_packed(&offsets);
        /* A method that was not compiled calls the table itself. */
        if (start != first_call && !calls.failed)
            add_method(image, i, start, frame_at);
    }
    code_ranges_sort(image->methods);
}

struct aot_image *aot_image_open(struct elf_image *elf)
{
    uint64_t info = elf_image_export(elf, "mono_aot_file_info");
    struct cursor fields = elf_image_bytes(elf, info);
    uint64_t version = cursor_uint_at(fields, INFO_VERSION, 4);

    if (!info || version < OLDEST_FORMAT || version > NEWEST_FORMAT)
        return NULL;

    struct aot_image *image = g_new0(struct aot_image, 1);

    *image = (struct aot_image){
        .elf = elf,
        .info = info,
        .blob = table_at(elf, info + INFO_BLOB),
        .unwind_data = table_at(elf, info + INFO_UNWIND_DATA),
        .extra_methods = table_at(elf, info + INFO_EXTRA_METHODS),
        .assemblies = table_at(elf, info + INFO_ASSEMBLIES),
        .methods = g_array_new(false, false, sizeof(struct aot_method)),
    };
    read_methods(image, info, cursor_uint_at(fields, INFO_METHOD_COUNT, 4));
    return image;
}

void aot_image_free(struct aot_image *image)
{
    if (!image)
        return;
    g_array_unref(image->methods);
    g_free(image);
}

/* Assembly 0 is the one that was compiled; the others are those that its code refers to. */
static const struct metadata *assembly_at(const struct aot_image *image, uint32_t index)
{
    struct cursor table = image->assemblies;

    if (index >= cursor_uint(&table, 4))
        return NULL;
    while (!table.failed) {
        const char *name = cursor_string(&table);
        const char *id = cursor_string(&table);

        if (!index--)
            return image->source.find(image->source.context, name, id);
        cursor_string(&table); /* culture */
        cursor_string(&table); /* public key token */
        cursor_take(&table, (-table.at & 7) + ASSEMBLY_VERSION_BYTES);
    }
    return NULL;
}

/* The class of a generic instance is written in one of these short forms. */
static void skip_class(struct cursor *reference)
{
    uint32_t kind = cursor_packed(reference);

    cursor_packed(reference);
    if (kind == CLASS_ELSEWHERE)
        cursor_packed(reference);
    else if (kind != CLASS_HERE && kind != CLASS_TOKEN && kind != CLASS_IN_BLOB)
        reference->failed = true;
}

static void describe_token(const struct metadata *metadata, uint32_t token, struct code_info *code)
{
    code->name = metadata ? metadata_method_name(metadata, token) : NULL;
    if (code->name)
        code->il = (struct il_code){.file_name = metadata_module_name(metadata), token};
}

static void describe_reference(const struct aot_image *image, struct cursor reference,
                               struct code_info *code)
{
    uint32_t value = cursor_packed(&reference);

    for (int i = 0; i < MAX_INDIRECTIONS; i++) {
        if (value >> 24 == METHOD_IN_BLOB)
            reference = cursor_at(image->blob, cursor_packed(&reference));
        else if (value >> 24 != METHOD_NO_TRAMPOLINE)
            break;
        value = cursor_packed(&reference);
    }

    uint32_t kind = value >> 24, assembly = kind;
    uint32_t token = TOKEN_METHOD_DEF | (value & TOKEN_ROW_MASK);

    if (kind == METHOD_WRAPPER) {
        code->kind = SYMBOL_RUNTIME;
        code->name = mono_wrapper_name(cursor_packed(&reference), NULL);
        return;
    }
    if (kind == METHOD_GENERIC_INSTANCE)
        skip_class(&reference);
    if (kind == METHOD_GENERIC_INSTANCE || kind == METHOD_TOKEN) {
        assembly = cursor_packed(&reference);
        token = cursor_packed(&reference) | (kind == METHOD_TOKEN ? 0 : TOKEN_METHOD_DEF);
    } else if (kind >= METHOD_FIRST_SPECIAL) {
        return;
    }

    describe_token(reference.failed ? NULL : assembly_at(image, assembly), token, code);
}

/* Wrappers and generic instances follow the assembly's own methods. A table of u32 pairs gives
 * each one's index, and where in the blob it is described. */
static void describe_method(const struct aot_image *image, const struct aot_method *method,
                            struct code_info *code)
{
    const struct metadata *own = assembly_at(image, 0);
    bool is_extra = own && method->index >= metadata_method_count(own);
    struct cursor extras = image->extra_methods;

    if (own && !is_extra)
        describe_token(own, TOKEN_METHOD_DEF + method->index + 1, code);
    for (uint64_t left = is_extra ? cursor_uint(&extras, 4) : 0; left && !extras.failed; left--) {
        uint64_t pair = cursor_uint(&extras, 8);

        if (!extras.failed && (uint32_t)pair == method->index) {
            describe_reference(image, cursor_at(image->blob, pair >> 32), code);
            break;
        }
    }
    /* Without the assembly's file there may still be the compiler's flattened name. */
    if (!code->name)
        code->name = g_strdup(elf_image_symbol_at(image->elf, method->range.start));
}

bool aot_image_find(struct aot_image *image, uint64_t address, struct assembly_source source,
                    struct code_info *code)
{
    const struct aot_method *method = code_ranges_find(image->methods, address);

    if (!method)
        return false;
    image->source = source;

    struct cursor data = cursor_at(image->unwind_data, method->unwind_offset);
    struct cursor ops = cursor_part(&data, cursor_packed(&data));

    *code = (struct code_info){
        .kind = SYMBOL_MANAGED,
        .function = method->range,
        .rule = mono_unwind_rule(ops, address - method->range.start),
    };
    describe_method(image, method, code);
    code->il.span = mono_span_in_aot_code(cursor_at(image->blob, method->frame_offset),
                                          address - method->range.start);
    return true;
}

/* A bit for each method that Mono has prepared to run, for the caller to free; NULL if unknown. */
static uint8_t *read_loaded_bits(const struct aot_image *image, struct memory_reader *reader,
                                 uint64_t bias, uint64_t count)
{
    uint64_t got = memory_pointer(reader, bias + image->info, INFO_GOT);
    uint64_t module = memory_pointer(reader, got, GOT_MODULE);

    if (!module || memory_pointer(reader, module, MODULE_GOT) != got ||
        memory_pointer(reader, module, MODULE_CLASS_NAMES) !=
            memory_pointer(reader, bias + image->info, INFO_CLASS_NAMES))
        return NULL;
    return memory_array(reader, memory_pointer(reader, module, MODULE_METHODS_LOADED),
                        count / 8 + 1, 1);
}

bool aot_image_list(struct aot_image *image, const struct process *process, uint64_t bias,
                    struct assembly_source source, struct listing *listing)
{
    uint64_t count = cursor_uint_at(elf_image_bytes(image->elf, image->info), INFO_METHOD_COUNT, 4);

    image->source = source;

    /* Precompiled code calls some of its neighbours directly, and Mono never hears of those. */
    const struct metadata *own = assembly_at(image, 0);
    struct memory_reader reader = process_reader(process);
    g_autofree uint8_t *loaded =
        own && metadata_is_frameworks(own) ? read_loaded_bits(image, &reader, bias, count) : NULL;

    if (reader.failed)
        return false;
    for (guint i = 0; own && i < image->methods->len; i++) {
        const struct aot_method *method = &g_array_index(image->methods, struct aot_method, i);
        struct code_info code = {.kind = SYMBOL_MANAGED};

        if ((loaded && !(loaded[method->index / 8] >> method->index % 8 & 1)) ||
            listing_is_done_with(listing, bias + method->range.start))
            continue;
        describe_method(image, method, &code);
        listing_add_method(listing, &code);
        listing_be_done_with(listing, bias + method->range.start);
    }
    return own != NULL;
}
