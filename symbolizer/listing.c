#include "listing.h"

#include "names.h"

struct listing *listing_new(void)
{
    struct listing *listing = g_new0(struct listing, 1);

    for (size_t i = 0; i < G_N_ELEMENTS(listing->names); i++)
        listing->names[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    listing->done = g_hash_table_new(NULL, NULL);
    return listing;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(listing->names); i++)
        g_hash_table_unref(listing->names[i]);
    g_hash_table_unref(listing->done);
    g_free(listing);
}

static bool add(struct listing *listing, bool is_type, char *name)
{
    if (!name)
        return false;
    name = name_fit(name);
    if (g_hash_table_add(listing->names[is_type], name))
        listing->found(listing->context, is_type, name);
    return true;
}

bool listing_add_type(struct listing *listing, char *name)
{
    return add(listing, true, name);
}

bool listing_add_method(struct listing *listing, struct code_info *code)
{
    if (code->kind == SYMBOL_MANAGED)
        return add(listing, false, g_steal_pointer(&code->name));
    g_clear_pointer(&code->name, g_free);
    return true;
}

bool listing_add_own_types(struct listing *listing, const struct metadata *metadata)
{
    uint32_t count = metadata_is_frameworks(metadata) ? 0 : metadata_type_count(metadata);
    bool is_whole = true;

    for (uint32_t row = 1; row <= count && is_whole; row++) {
        g_autofree char *name = metadata_type_name(metadata, row);

        is_whole = name && add(listing, true, name_of_type(name, NULL));
    }
    return is_whole;
}

bool listing_is_done_with(const struct listing *listing, uint64_t address)
{
    return g_hash_table_contains(listing->done, GSIZE_TO_POINTER(address));
}

void listing_be_done_with(struct listing *listing, uint64_t address)
{
    g_hash_table_add(listing->done, GSIZE_TO_POINTER(address));
}
