#include "mono_managed.h"

#include "aot_image.h"
#include "jit_table.h"
#include "mono_names.h"

#include <allocbpf/error.h>
#include <unistd.h>

#define OBJECT_HEADER_BYTES 16
#define INLINE_BYTES 20
#define KIND_STRING 0x0e
#define KIND_ARRAY_WITH_BOUNDS 0x14

struct mono_managed {
    struct managed managed;
    struct mono_view mono;
    GHashTable *missing; /* the module ids of assemblies that the process does not map */
    GHashTable *listed_files;
};

static struct metadata *read_assembly(const struct process *process, const char *name,
                                      const char *id)
{
    const GArray *mappings = process_mappings(process);

    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

        if (mapping->offset || g_ascii_strncasecmp(mapping->name, name, strlen(name)))
            continue;

        int fd = process_open_mapping(process, mapping);

        if (fd < 0)
            continue;

        g_autoptr(Metadata) metadata = metadata_read(fd);

        close(fd);
        if (metadata && !g_ascii_strcasecmp(metadata_module_id(metadata), id))
            return g_steal_pointer(&metadata);
    }
    return NULL;
}

/* Metadata takes megabytes, so all the processes of one runtime share it: module id -> metadata. */
static GHashTable *assemblies_of(struct elf_image *runtime)
{
    if (!g_datalist_get_data(elf_image_memos(runtime), "assemblies"))
        g_datalist_set_data_full(
            elf_image_memos(runtime), "assemblies",
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)metadata_free),
            (GDestroyNotify)g_hash_table_unref);
    return g_datalist_get_data(elf_image_memos(runtime), "assemblies");
}

/* Mono maps each assembly's file, and has done so before it runs any code that refers to it. */
static const struct metadata *find_assembly(void *context, const char *name, const char *id)
{
    struct mono_managed *self = context;
    GHashTable *assemblies = assemblies_of(self->mono.module->image);
    struct metadata *metadata = g_hash_table_lookup(assemblies, id);

    if (metadata || g_hash_table_contains(self->missing, id))
        return metadata;
    process_refresh(self->mono.process);
    metadata = read_assembly(self->mono.process, name, id);
    g_hash_table_insert(metadata ? assemblies : self->missing, g_strdup(id), metadata);
    return metadata;
}

/* NULL for any other ELF file. Processes share it, so hold elf_lock while it is in use. */
static struct aot_image *aot_image_of(const struct module *module)
{
    struct aot_image *image = g_datalist_get_data(elf_image_memos(module->image), "AOT image");

    if (!image && (image = aot_image_open(module->image)))
        g_datalist_set_data_full(elf_image_memos(module->image), "AOT image", image,
                                 (GDestroyNotify)aot_image_free);
    return image;
}

static bool find_code(struct managed *managed, const struct code_place *place,
                      struct code_info *code)
{
    struct mono_managed *self = (struct mono_managed *)managed;
    const struct module *module = place->module;

    if (module) {
        HOLD_ELF_LOCK;
        struct aot_image *image = aot_image_of(module);

        if (!image || !aot_image_find(image, place->address - module->bias,
                                      (struct assembly_source){find_assembly, self}, code))
            return false;
        code->function.start += module->bias;
    } else if (!mono_jit_find(&self->mono, place->address, code)) {
        return false;
    }
    /* The JIT calls it for what a method does itself. */
    if (!g_strcmp0(code->name, "System.Nullable<T>.Box"))
        code->kind = SYMBOL_RUNTIME;
    if (place->is_call && code->kind == SYMBOL_MANAGED)
        code->interruption = mono_interruption_at(self->mono.process, place->address + 1);
    return true;
}

static char *find_type(struct managed *managed, uint64_t handle, struct type_info *type)
{
    const struct mono_view *mono = &((struct mono_managed *)managed)->mono;
    const struct mono_layout *layout = &mono->layout;
    struct memory_reader reader = process_reader(mono->process);
    uint64_t vtable = handle & ~(uint64_t)MONO_VTABLE_TAG_MASK;
    uint64_t klass = memory_pointer(&reader, vtable, layout->vtable_class);
    uint64_t kind = memory_field(&reader, klass, layout->class_type + MONO_TYPE_KIND, 1);
    uint32_t rank = (uint32_t)memory_field(&reader, klass, layout->class_rank, 1);

    if (rank) {
        type->base_bytes = MONO_ARRAY_BASE_BYTES;
        if (kind == KIND_ARRAY_WITH_BOUNDS)
            type->base_bytes += rank * MONO_ARRAY_BOUND_BYTES;
        type->element_bytes = (uint32_t)memory_field(&reader, klass, layout->class_element_size, 4);
        type->length_offset = layout->array_length;
    } else if (kind == KIND_STRING) {
        type->base_bytes = MONO_STRING_BASE_BYTES;
        type->element_bytes = 2;
        type->length_offset = layout->string_length;
    } else {
        type->base_bytes = (uint32_t)memory_field(&reader, klass, layout->class_size, 4);
        type->is_value = mono_class_is_value(mono, klass);
    }
    return type->base_bytes >= OBJECT_HEADER_BYTES && !reader.failed ? mono_class_name(mono, klass)
                                                                     : NULL;
}

static void find_method(struct managed *managed, uint64_t handle, struct code_info *code)
{
    mono_describe_method(&((struct mono_managed *)managed)->mono, handle, code);
}

static bool list_precompiled(struct mono_managed *self, struct listing *listing)
{
    struct process *process = self->mono.process;
    /* Finding an assembly can refresh them. */
    g_autoptr(GArray) mappings = g_array_copy((GArray *)process_mappings(process));
    bool is_whole = true;

    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        const struct module *module = process_module_at(process, mapping->range.start);
        HOLD_ELF_LOCK;
        struct aot_image *image = module ? aot_image_of(module) : NULL;

        is_whole &=
            !image || aot_image_list(image, process, module->bias,
                                     (struct assembly_source){find_assembly, self}, listing);
    }
    return is_whole;
}

static bool list_loaded(struct managed *managed, struct listing *listing)
{
    struct mono_managed *self = (struct mono_managed *)managed;

    process_refresh(self->mono.process);

    bool is_whole = mono_list_loaded(&self->mono, self->listed_files, listing);

    is_whole &= list_precompiled(self, listing);
    /* Code that has not run may refer to assemblies that are yet to be loaded. */
    g_hash_table_remove_all(self->missing);
    return is_whole;
}

static void free_managed(struct managed *managed)
{
    struct mono_managed *self = (struct mono_managed *)managed;

    g_hash_table_unref(self->missing);
    g_hash_table_unref(self->listed_files);
    g_free(self);
}

static bool check_live_process(const struct mono_view *mono, GError **error)
{
    struct code_info code = {0};
    uint64_t method = 0;

    if (!mono_jit_first_method(mono, &method))
        return fail(error, ERROR_FAILED, "its table of JIT code does not lead back to its domain");
    if (!method)
        return true;
    mono_describe_method(mono, method, &code);

    g_autofree char *name = code.name;

    return name || fail(error, ERROR_FAILED, "the first method in its JIT table has no name");
}

struct managed *mono_managed_new(const struct mono_view *mono, GError **error)
{
    static const struct managed_ops ops = {
        .find_code = find_code,
        .find_type = find_type,
        .find_method = find_method,
        .list_loaded = list_loaded,
        .respell = mono_respell,
        .undo_staged_call = mono_undo_staged_call,
        .free = free_managed,
    };

    if (!check_live_process(mono, error))
        return NULL;

    struct mono_managed *self = g_new0(struct mono_managed, 1);

    self->managed =
        (struct managed){&ops, mono->module, "mono --jitmap", .inline_bytes = INLINE_BYTES};
    self->mono = *mono;
    self->missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->listed_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return &self->managed;
}
