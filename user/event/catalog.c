#include "catalog.h"

#include "printable.h"

struct catalog {
    struct event_sink sink;
    GHashTable *ids[NAME_KIND_COUNT]; /* name -> id */
    uint32_t last_id[NAME_KIND_COUNT];
    GHashTable *stacks; /* caller and method in one word -> id */
};

/* Both halves matter, and the callers of one method are often consecutive. */
static guint hash_pair(const void *pair)
{
    return (guint)(GPOINTER_TO_SIZE(pair) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

struct catalog *catalog_new(struct event_sink sink)
{
    struct catalog *catalog = g_new0(struct catalog, 1);

    catalog->sink = sink;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        catalog->ids[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->stacks = g_hash_table_new(hash_pair, NULL);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_hash_table_unref(catalog->ids[kind]);
    g_hash_table_unref(catalog->stacks);
    g_free(catalog);
}

uint32_t catalog_reserve(struct catalog *catalog, enum name_kind kind)
{
    return ++catalog->last_id[kind];
}

void catalog_name(struct catalog *catalog, enum name_kind kind, uint32_t id, const char *name)
{
    /* Other tools print the names in a log as they are. */
    g_autofree char *text = printable(name);

    event_emit(catalog->sink,
               &(struct event){
                   .kind = kind == NAME_OF_TYPE ? EVENT_TYPE_NAME : EVENT_METHOD_NAME,
                   .name = {id, text},
               });
}

uint32_t catalog_intern(struct catalog *catalog, enum name_kind kind, const char *name)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->ids[kind], name));

    if (!id) {
        id = catalog_reserve(catalog, kind);
        g_hash_table_insert(catalog->ids[kind], g_strdup(name), GUINT_TO_POINTER(id));
        catalog_name(catalog, kind, id, name);
    }
    return id;
}

uint32_t catalog_stack(struct catalog *catalog, uint32_t caller, uint32_t method)
{
    void *pair = GSIZE_TO_POINTER((uint64_t)caller << 32 | method);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->stacks, pair));

    if (!id) {
        id = g_hash_table_size(catalog->stacks) + 1;
        g_hash_table_insert(catalog->stacks, pair, GUINT_TO_POINTER(id));
        event_emit(catalog->sink, &(struct event){EVENT_STACK, .stack = {id, caller, method}});
    }
    return id;
}
