#include "listing.h"

#include "names.h"

bool listing_add(struct listing *listing, bool is_type, char *name)
{
    if (!name)
        return false;
    name = name_fit(name);
    if (g_hash_table_add(listing->names[is_type], name))
        listing->found(listing->context, is_type, name);
    return true;
}

bool listing_add_method(struct listing *listing, struct code_info *code)
{
    if (code->kind == SYMBOL_MANAGED)
        return listing_add(listing, false, g_steal_pointer(&code->name));
    g_clear_pointer(&code->name, g_free);
    return true;
}

bool listing_add_own_types(struct listing *listing, const struct metadata *metadata)
{
    uint32_t count = metadata_is_frameworks(metadata) ? 0 : metadata_type_count(metadata);
    bool is_whole = true;

    for (uint32_t row = 1; row <= count && is_whole; row++) {
        g_autofree char *name = metadata_type_name(metadata, row);

        is_whole = name && listing_add(listing, true, name_of_type(name, NULL));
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
