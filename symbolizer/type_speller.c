/* Makes a type's name from the names of the types in it. A few instantiations can make a name of
 * gigabytes, so each distinct part is spelled once and fitted (names.h). The mark in a part that
 * was cut goes into the whole, which so differs whenever any part does. */
#include "names.h"

#include <inttypes.h>

/* Types refer to types, in a target that may be corrupt. */
#define MAX_DEPTH 512
#define MAX_PARTS 8192

struct type_speller {
    spell_function *spell;
    void *context;
    GHashTable *names; /* type -> its name */
    unsigned depth, parts;
    bool is_too_large, has_failed;
};

bool type_speller_is_done(const struct type_speller *speller)
{
    return speller->has_failed || speller->parts >= MAX_PARTS;
}

const char *type_speller_part(struct type_speller *speller, uint64_t type)
{
    void *key = GSIZE_TO_POINTER(type);
    const char *known = g_hash_table_lookup(speller->names, key);

    speller->is_too_large |= ++speller->parts >= MAX_PARTS || speller->depth == MAX_DEPTH;
    if (known)
        return known;
    if (type_speller_is_done(speller) || speller->depth == MAX_DEPTH)
        return NAME_CUT;
    speller->depth++;

    g_autofree char *name = name_fit(speller->spell(speller, speller->context, type));

    speller->depth--;
    speller->has_failed |= !name;
    /* A type that contains itself has a name by now, which its parts may still be using. */
    if (name && !g_hash_table_contains(speller->names, key))
        g_hash_table_insert(speller->names, key, g_steal_pointer(&name));
    return speller->has_failed ? NAME_CUT : g_hash_table_lookup(speller->names, key);
}

char *type_speller_run(spell_function *spell, void *context, uint64_t type)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct type_speller speller = {spell, context, names};
    const char *name = type_speller_part(&speller, type);

    if (speller.has_failed)
        return NULL;
    /* What was not read cannot tell it from other types, but its address does. */
    return speller.is_too_large ? name_fit(g_strdup_printf("%s" NAME_CUT "@%" PRIx64, name, type))
                                : g_strdup(name);
}
