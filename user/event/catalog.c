#include "catalog.h"

#include "printable.h"
#include "word_keys.h"

struct callee {
    uint32_t method, stack;
};

struct catalog {
    struct event_sink sink;
    GHashTable *ids[NAME_KIND_COUNT]; /* name -> id */
    uint32_t last_id[NAME_KIND_COUNT];
    GHashTable *stacks; /* caller and method in one word -> id */
    /* By caller. A stack mostly goes on as it last did, and its frames' ids are neighbours, so
     * this misses the CPU's cache far less than the table does. */
    GArray *last_callees;
};

struct catalog *catalog_new(struct event_sink sink)
{
    struct catalog *catalog = g_new0(struct catalog, 1);

    catalog->sink = sink;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        catalog->ids[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->stacks = g_hash_table_new(hash_word, NULL);
    catalog->last_callees = g_array_new(false, true, sizeof(struct callee));
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_hash_table_unref(catalog->ids[kind]);
    g_hash_table_unref(catalog->stacks);
    g_array_unref(catalog->last_callees);
    g_free(catalog);
}

uint32_t catalog_reserve(struct catalog *catalog, enum name_kind kind)
{
    return ++catalog->last_id[kind];
}

static void announce(const struct catalog *catalog, enum name_kind kind, struct event_name name)
{
    /* Other tools print the names in a log as they are. */
    g_autofree char *text = printable(name.text);

    event_emit(catalog->sink,
               &(struct event){
                   .kind = kind == NAME_OF_TYPE ? EVENT_TYPE_NAME : EVENT_METHOD_NAME,
                   .name = {name.id, text, name.form},
               });
}

void catalog_name(struct catalog *catalog, enum name_kind kind, uint32_t id, const char *name)
{
    announce(catalog, kind, (struct event_name){id, name});
}

uint32_t catalog_intern(struct catalog *catalog, enum name_kind kind, const char *name)
{
    return catalog_intern_as(catalog, kind, name, FORM_UNKNOWN);
}

uint32_t catalog_intern_as(struct catalog *catalog, enum name_kind kind, const char *name,
                           enum method_form form)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->ids[kind], name));

    if (!id) {
        id = catalog_reserve(catalog, kind);
        g_hash_table_insert(catalog->ids[kind], g_strdup(name), GUINT_TO_POINTER(id));
        announce(catalog, kind, (struct event_name){id, name, form});
    }
    return id;
}

static uint32_t intern_stack(struct catalog *catalog, uint32_t caller, uint32_t method)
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

uint32_t catalog_stack(struct catalog *catalog, uint32_t caller, uint32_t method)
{
    if (caller >= catalog->last_callees->len)
        g_array_set_size(catalog->last_callees, caller + 1);

    struct callee last = g_array_index(catalog->last_callees, struct callee, caller);

    if (!last.stack || last.method != method) {
        last = (struct callee){method, intern_stack(catalog, caller, method)};
        g_array_index(catalog->last_callees, struct callee, caller) = last;
    }
    return last.stack;
}
