/* The methods that Mono has compiled, and the types that it has loaded.
 *
 * What the root domain holds is read once. The others' is read each time, since their addresses
 * may be another's by the next. */
#include "mono_managed.h"

#include "jit_table.h"
#include "listing.h"
#include "mono_names.h"

#include <inttypes.h>

static bool list_methods(const struct mono_view *mono, uint64_t domain, bool is_root,
                         struct listing *listing)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(uint64_t));
    struct memory_reader reader = {process_memory(mono->process), mono->pages};
    bool is_whole = mono_jit_entries(mono, domain, entries);

    page_cache_clear(mono->pages);
    for (guint i = 0; i < entries->len; i++) {
        uint64_t entry = g_array_index(entries, uint64_t, i);
        uint64_t method =
            listing_is_done_with(listing, entry) ? 0 : mono_jit_method_of(&reader, entry);
        struct code_info code = {0};

        if (!method)
            continue;
        mono_describe_method(mono, method, &code);

        bool is_named = listing_add_method(listing, &code);

        /* A dynamic method may have been freed meanwhile. */
        is_whole &= is_named || code.is_transient;
        if (is_named && !code.is_transient && is_root)
            listing_be_done_with(listing, entry);
    }
    return is_whole && !reader.failed;
}

static bool list_types(const struct mono_view *mono, uint64_t domain, bool is_root,
                       struct listing *listing)
{
    struct memory_reader reader = {process_memory(mono->process), mono->pages};
    uint32_t count = 0;
    g_autofree uint64_t *vtables = mono_read_vtables(mono, domain, &count);
    bool is_whole = vtables || !count;

    page_cache_clear(mono->pages);
    for (uint32_t i = 0; vtables && i < count; i++) {
        if (!vtables[i] || listing_is_done_with(listing, vtables[i]))
            continue;

        uint64_t klass = memory_pointer(&reader, vtables[i], mono->layout.vtable_class);
        bool is_named = listing_add(listing, true, mono_class_name(mono, klass));

        is_whole &= is_named;
        if (is_named && is_root)
            listing_be_done_with(listing, vtables[i]);
    }
    return is_whole;
}

static bool list_own_types(const struct process *process, const struct mapping *mapping,
                           GHashTable *listed_files, struct listing *listing)
{
    if (mapping->offset ||
        !(g_str_has_suffix(mapping->name, ".dll") || g_str_has_suffix(mapping->name, ".exe")))
        return true;

    g_autofree char *file = g_strdup_printf("%" PRIu64 " %s", mapping->inode, mapping->path);

    if (g_hash_table_contains(listed_files, file))
        return true;

    g_autoptr(Metadata) metadata = metadata_open(process_memory(process), mapping->range.start);

    if (metadata && !listing_add_own_types(listing, metadata))
        return false;
    if (metadata)
        g_hash_table_add(listed_files, g_steal_pointer(&file));
    return true;
}

bool mono_list_loaded(const struct mono_view *mono, GHashTable *listed_files,
                      struct listing *listing)
{
    g_autoptr(PageCache) pages = g_new0(PageCache, 1);
    struct mono_view cached = *mono;
    const GArray *mappings = process_mappings(mono->process);
    uint64_t domains[MAX_MONO_DOMAINS];
    size_t count = mono_read_domains(mono, domains);
    bool is_whole = count > 0;

    cached.pages = pages;
    for (size_t i = 0; i < count; i++) {
        if (!domains[i])
            continue;
        is_whole &= list_methods(&cached, domains[i], i == 0, listing);
        is_whole &= list_types(&cached, domains[i], i == 0, listing);
    }
    for (guint i = 0; i < mappings->len; i++)
        is_whole &= list_own_types(mono->process, &g_array_index(mappings, struct mapping, i),
                                   listed_files, listing);
    return is_whole;
}
