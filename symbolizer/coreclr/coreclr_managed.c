#include "coreclr_managed.h"

#include "code_map.h"
#include "coreclr_names.h"
#include "debug_info.h"
#include "dynamic_methods.h"
#include "loaded.h"
#include "names.h"
#include "perf_names.h"

#include <allocbpf/error.h>

#define INLINE_BYTES 128

struct coreclr_managed {
    struct managed managed;
    struct coreclr_view clr;
    char *perf_map_directory;
    GArray *listed_modules;
    struct coreclr_objects *objects; /* NULL until it is needed */
};

static bool find_code(struct managed *managed, const struct code_place *place,
                      struct code_info *code)
{
    struct coreclr_managed *self = (struct coreclr_managed *)managed;
    struct coreclr_code found;

    /* No method ends in a call. And after a null reference the runtime makes the faulting
     * instruction look like a return address, though it may be its method's first. */
    if (place->module ||
        !coreclr_find_code(&self->clr, place->address + place->is_call, place->is_call, &found))
        return false;
    *code = found.info;
    if (code->kind == SYMBOL_RUNTIME)
        code->name = g_strdup(NAME_STUB);
    else if (found.method)
        coreclr_describe_method(&self->clr, found.method, code);
    return true;
}

static char *find_type(struct managed *managed, uint64_t handle, struct type_info *type)
{
    return coreclr_describe_type(&((struct coreclr_managed *)managed)->clr, handle, type);
}

static void find_method(struct managed *managed, uint64_t handle, struct code_info *code)
{
    coreclr_describe_method(&((struct coreclr_managed *)managed)->clr, handle, code);
}

static bool list_loaded(struct managed *managed, struct listing *listing)
{
    struct coreclr_managed *self = (struct coreclr_managed *)managed;

    return coreclr_list_loaded(&self->clr, self->listed_modules, listing);
}

static void read_tree(struct managed *managed, struct code_range place, struct inline_tree *tree)
{
    const struct coreclr_view *clr = &((struct coreclr_managed *)managed)->clr;
    size_t size = place.size <= MAX_MAP_BYTES ? place.size : 0;
    g_autofree void *bytes = g_malloc(size);

    coreclr_decode_tree(memory_prefix(process_memory(clr->process), place.start, bytes, size),
                        clr->layout.major, tree);
}

static void list_callees(struct managed *managed, uint64_t dynamic_method, GArray *handles)
{
    struct coreclr_managed *self = (struct coreclr_managed *)managed;

    self->objects = self->objects ? self->objects : coreclr_objects_new(&self->clr);
    coreclr_list_callees(&self->clr, self->objects, dynamic_method, handles);
}

/* `dotnet` and every apphost are known by the function that they look up to start a program. */
static bool owns(const struct module *module)
{
    static const char *const libraries[] = {"libclrjit.",     "libclrgc",          "libhostfxr.",
                                            "libhostpolicy.", "libSystem.Native.", NULL};

    return name_has_prefix_in(module->name, libraries) ||
           (!strstr(module->name, ".so") &&
            elf_image_find_string(module->image, "hostfxr_main_startupinfo"));
}

static void forget(struct managed *managed)
{
    struct coreclr_managed *self = (struct coreclr_managed *)managed;

    g_hash_table_remove_all(self->clr.modules);
    g_clear_pointer(&self->objects, coreclr_objects_free);
}

static void free_managed(struct managed *managed)
{
    struct coreclr_managed *self = (struct coreclr_managed *)managed;

    g_hash_table_unref(self->clr.modules);
    coreclr_objects_free(self->objects);
    g_array_unref(self->listed_modules);
    g_free(self->perf_map_directory);
    g_free(self);
}

const struct coreclr_view *coreclr_view_of(const struct managed *managed)
{
    return managed->ops->find_code == find_code ? &((const struct coreclr_managed *)managed)->clr
                                                : NULL;
}

struct coreclr_objects *coreclr_objects_of(const struct managed *managed)
{
    return coreclr_view_of(managed) ? coreclr_objects_new(coreclr_view_of(managed)) : NULL;
}

static bool check_live_process(struct coreclr_view *clr, GError **error)
{
    uint64_t globals = clr->module->bias + elf_image_export(clr->module->image, "g_dacTable");
    uint64_t first_global;

    /* The library may be only partly mapped yet. */
    if (!process_read(clr->process, globals, &first_global, sizeof(first_global)) || !first_global)
        return fail(error, ERROR_STARTING, "it has not listed its globals yet");
    if (!coreclr_layout_read_descriptor(clr))
        return fail(error, ERROR_FAILED, "its description of itself cannot be read");
    if (!clr->layout.code_map)
        clr->layout.code_map = first_global;
    return coreclr_code_map_makes_sense(clr) ||
           fail(error, ERROR_FAILED, "its map of code does not lead to its precompiled images");
}

struct managed *coreclr_managed_new(const struct coreclr_view *clr, GError **error)
{
    static const struct managed_ops ops = {
        .find_code = find_code,
        .find_type = find_type,
        .find_method = find_method,
        .list_loaded = list_loaded,
        .respell = coreclr_respell,
        .read_tree = read_tree,
        .list_callees = list_callees,
        .owns = owns,
        .forget = forget,
        .free = free_managed,
    };
    struct coreclr_view checked = *clr;

    if (!check_live_process(&checked, error))
        return NULL;

    struct coreclr_managed *self = g_new0(struct coreclr_managed, 1);

    self->clr = checked;
    self->clr.modules = metadata_table_new();
    self->listed_modules = g_array_new(false, false, sizeof(uint64_t));
    self->perf_map_directory =
        proc_variable(process_pid(clr->process), "DOTNET_PerfMapJitDumpPath");
    if (!self->perf_map_directory) /* the runtime still takes its older prefix */
        self->perf_map_directory =
            proc_variable(process_pid(clr->process), "COMPlus_PerfMapJitDumpPath");
    self->managed = (struct managed){
        &ops,         clr->module,      "DOTNET_PerfMapEnabled=3", self->perf_map_directory,
        INLINE_BYTES, .is_guided = true};
    return &self->managed;
}
