/* The map of code leads to the methods, those to their modules, and those to their types and to
 * the modules that they refer to. Each step gathers all its handles before it reads what they point
 * at, so that no cached page is older than a handle. */
#include "loaded.h"

#include "code_map.h"
#include "coreclr_names.h"

#define ATTEMPTS 3
#define MAX_MODULES 65536
#define MAX_MAP_BLOCKS 4096
#define MAX_TYPES (1U << 22)
#define MAP_FLAGS UINT64_C(7) /* in the low bits of a LookupMap's entry */
#define FIRST_BUCKET 3        /* after the length, the next array and the end mark */
#define CHAIN_END_MARK 1

struct walk {
    struct coreclr_view clr;
    struct listing *listing;
    bool is_collectible;    /* which of the two passes this is */
    GArray *methods;        /* struct coreclr_method, not yet listed */
    GArray *modules;        /* uint64_t, in the order found */
    GHashTable *has_module; /* the same as a set */
    bool is_whole;
};

static void add_module(struct walk *walk, uint64_t module)
{
    walk->is_whole &= walk->modules->len < MAX_MODULES;
    if (module && walk->modules->len < MAX_MODULES &&
        g_hash_table_add(walk->has_module, GSIZE_TO_POINTER(module)))
        g_array_append_val(walk->modules, module);
}

static void list_methods(struct walk *walk)
{
    for (guint i = 0; i < walk->methods->len; i++) {
        const struct coreclr_method *method =
            &g_array_index(walk->methods, struct coreclr_method, i);
        struct code_info code = {.kind = SYMBOL_RUNTIME};

        if (method->is_collectible != walk->is_collectible)
            continue;
        if (method->handle)
            add_module(walk, coreclr_describe_method(&walk->clr, method->handle, &code));

        bool is_named = listing_add_method(walk->listing, &code);

        /* A dynamic method may have been freed meanwhile. */
        walk->is_whole &= is_named || code.is_transient;
        if (is_named && !code.is_transient && !method->is_collectible)
            listing_be_done_with(walk->listing, method->start);
    }
}

/* A LookupMap is a list of arrays, by row. */
bool coreclr_read_lookup_map(const struct coreclr_view *clr, uint64_t map, GArray *handles)
{
    const struct coreclr_layout *layout = &clr->layout;
    struct memory_reader reader = process_reader(clr->process);

    for (int i = 0; map && i < MAX_MAP_BLOCKS && handles->len < MAX_TYPES; i++) {
        uint64_t count = memory_field(&reader, map, layout->lookup_count, 4);
        g_autofree uint64_t *entries = memory_array(
            &reader, memory_pointer(&reader, map, layout->lookup_entries), count, sizeof(*entries));

        for (uint64_t row = 0; entries && row < count; row++) {
            entries[row] &= ~MAP_FLAGS;
            if (entries[row])
                g_array_append_val(handles, entries[row]);
        }
        map = memory_pointer(&reader, map, layout->lookup_next);
    }
    return !map && !reader.failed;
}

/* An EETypeHashTable has a module's arrays and instantiations. While it grows, its entries move
 * to new buckets, so a walk counts only if it finds as many as there were at its start. */
bool coreclr_read_type_table(const struct coreclr_view *clr, uint64_t module, GArray *types)
{
    const struct coreclr_layout *layout = &clr->layout;
    struct memory_reader reader = {process_memory(clr->process), clr->pages};
    uint64_t table = memory_pointer(&reader, module, layout->module_type_table);
    uint64_t count = memory_field(&reader, table, layout->table_count, 4), found = 0;
    uint64_t buckets = memory_pointer(&reader, table, layout->table_buckets);
    uint64_t length = memory_pointer(&reader, buckets, 0);
    g_autofree uint64_t *heads =
        memory_array(&reader, buckets + FIRST_BUCKET * sizeof(*heads), length, sizeof(*heads));

    for (uint64_t i = 0; heads && i < length; i++) {
        for (uint64_t entry = heads[i]; entry && !(entry & CHAIN_END_MARK); found++) {
            uint64_t type = memory_pointer(&reader, entry, layout->entry_type) & ~UINT64_C(1);

            if (types->len >= MAX_TYPES)
                return false;
            g_array_append_val(types, type);
            entry = memory_pointer(&reader, entry, layout->entry_next);
        }
    }
    return !reader.failed && found >= count;
}

static void gather_types(struct walk *walk, uint64_t module, GArray *types)
{
    const struct coreclr_layout *layout = &walk->clr.layout;
    bool is_read = false;

    walk->is_whole &= coreclr_read_lookup_map(&walk->clr, module + layout->module_types, types);
    for (int attempt = 0; attempt < ATTEMPTS && !is_read; attempt++) {
        page_cache_clear(walk->clr.pages);
        is_read = coreclr_read_type_table(&walk->clr, module, types);
    }
    walk->is_whole &= is_read;
}

static void list_own_types(struct walk *walk, uint64_t module)
{
    if (listing_is_done_with(walk->listing, module))
        return;

    const struct metadata *metadata = coreclr_metadata_of(&walk->clr, module);
    bool is_listed = !metadata || listing_add_own_types(walk->listing, metadata);

    walk->is_whole &= is_listed;
    if (is_listed && !walk->is_collectible)
        listing_be_done_with(walk->listing, module);
}

/* Of the modules from `first` on, and of those that they lead to. */
static void list_types(struct walk *walk, guint first)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));

    for (guint i = first; i < walk->modules->len; i++) {
        uint64_t module = g_array_index(walk->modules, uint64_t, i);
        g_autoptr(GArray) others = g_array_new(false, false, sizeof(uint64_t));

        walk->is_whole &= coreclr_read_lookup_map(
            &walk->clr, module + walk->clr.layout.module_references, others);
        for (guint other = 0; other < others->len; other++)
            add_module(walk, g_array_index(others, uint64_t, other));
        gather_types(walk, module, types);
        list_own_types(walk, module);
    }
    page_cache_clear(walk->clr.pages);
    for (guint i = 0; i < types->len; i++) {
        uint64_t type = g_array_index(types, uint64_t, i);

        if (listing_is_done_with(walk->listing, type))
            continue;
        /* One without a name has no objects: it is a pointer, or is open, or is still loading. */
        if (listing_add(walk->listing, true, coreclr_type_name(&walk->clr, type)) &&
            !walk->is_collectible)
            listing_be_done_with(walk->listing, type);
    }
}

bool coreclr_list_loaded(const struct coreclr_view *clr, GArray *lasting_modules,
                         struct listing *listing)
{
    g_autoptr(PageCache) pages = g_new0(PageCache, 1);
    g_autoptr(GArray) methods = g_array_new(false, false, sizeof(struct coreclr_method));
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) has_module = g_hash_table_new(NULL, NULL),
                          metadata = metadata_table_new();
    struct walk walk = {*clr, listing, false, methods, modules, has_module};

    walk.clr.pages = pages;
    walk.clr.modules = metadata;
    walk.is_whole = coreclr_gather_methods(&walk.clr, listing, methods);
    page_cache_clear(pages);

    /* What lasts refers to nothing collectible, and is read once. The rest is read each time,
     * since its addresses may be another's by the next. */
    for (guint i = 0; i < lasting_modules->len; i++)
        add_module(&walk, g_array_index(lasting_modules, uint64_t, i));
    list_methods(&walk);
    list_types(&walk, 0);
    g_array_set_size(lasting_modules, 0);
    g_array_append_vals(lasting_modules, modules->data, modules->len);

    walk.is_collectible = true;
    list_methods(&walk);
    list_types(&walk, lasting_modules->len);
    return walk.is_whole;
}

void coreclr_modules_with_code(const struct coreclr_view *clr, GArray *modules)
{
    g_autoptr(PageCache) pages = g_new0(PageCache, 1);
    g_autoptr(GArray) methods = g_array_new(false, false, sizeof(struct coreclr_method));
    g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);
    struct coreclr_view cached = *clr;

    cached.pages = pages;
    coreclr_gather_methods(&cached, &(struct listing){.done = none}, methods);
    page_cache_clear(pages);
    for (guint i = 0; i < methods->len; i++) {
        const struct coreclr_method *method = &g_array_index(methods, struct coreclr_method, i);
        uint64_t module = method->handle && !method->is_collectible
                              ? coreclr_module_of_method(&cached, method->handle)
                              : 0;

        if (module)
            g_array_append_val(modules, module);
    }
}
