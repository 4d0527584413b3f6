#include "root_paths.h"

#include "word_keys.h"

#define MAX_LOOP_TYPES 4
#define MAX_CHAINS 500000
#define NO_CHAIN UINT32_MAX

/* A chain is a shorter one and a type, or else only a root. */
struct chain {
    uint32_t before, type, length, objects;
    const char *root;
};

struct chains {
    GArray *all;
    GHashTable *of_roots;  /* a name -> its chain, from 1 */
    GHashTable *following; /* a chain and a type in one word -> the same */
};

static struct chain *chain_at(const struct chains *chains, uint32_t chain)
{
    return &g_array_index(chains->all, struct chain, chain);
}

static uint32_t add_chain(struct chains *chains, struct chain chain)
{
    return g_array_append_val(chains->all, chain)->len - 1;
}

static uint32_t chain_of_root(struct chains *chains, const char *name)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(chains->of_roots, name));

    if (!known) {
        known = add_chain(chains, (struct chain){NO_CHAIN, .root = name}) + 1;
        g_hash_table_insert(chains->of_roots, (char *)name, GUINT_TO_POINTER(known));
    }
    return known - 1;
}

/* If `type` would complete a second round of a loop, the chain as it was after the first. */
static uint32_t without_loop(const struct chains *chains, uint32_t chain, uint32_t type)
{
    uint32_t types[2 * MAX_LOOP_TYPES] = {type}, ends[2 * MAX_LOOP_TYPES] = {0};
    size_t count = 1;

    for (; count < G_N_ELEMENTS(types) && chain_at(chains, chain)->length; count++) {
        ends[count] = chain;
        types[count] = chain_at(chains, chain)->type;
        chain = chain_at(chains, chain)->before;
    }
    for (size_t loop = 1; 2 * loop <= count; loop++) {
        if (!memcmp(types, types + loop, loop * sizeof(*types)))
            return ends[loop];
    }
    return NO_CHAIN;
}

static uint32_t follow(struct chains *chains, uint32_t chain, uint32_t type);

/* Past either limit, all that follows is one gap. */
static uint32_t extend(struct chains *chains, uint32_t chain, uint32_t type)
{
    struct chain last = *chain_at(chains, chain);
    bool is_full = last.length >= MAX_PATH_TYPES || chains->all->len >= MAX_CHAINS;

    if (last.length && chain_at(chains, last.before)->type == PATH_GAP)
        return follow(chains, last.before, type);
    if (is_full && last.length && type != PATH_GAP && last.type != PATH_GAP)
        return follow(chains, follow(chains, chain, PATH_GAP), type);
    return add_chain(chains, (struct chain){chain, type, last.length + 1, .root = last.root});
}

static uint32_t follow(struct chains *chains, uint32_t chain, uint32_t type)
{
    void *key = GSIZE_TO_POINTER((uint64_t)chain << 32 | type);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(chains->following, key));

    if (known)
        return known - 1;

    uint32_t next = without_loop(chains, chain, type);

    next = next == NO_CHAIN ? extend(chains, chain, type) : next;
    g_hash_table_insert(chains->following, key, GUINT_TO_POINTER(next + 1));
    return next;
}

static void count_chains(struct chains *chains, const struct object_graph *graph)
{
    g_autofree uint32_t *of_objects = g_new0(uint32_t, graph->count + 1);
    const uint32_t *rooted = graph->targets + graph->references;

    /* Backwards, so that an object's first root has the last word. */
    for (guint i = graph->root_names->len; i--;)
        of_objects[rooted[i]] = chain_of_root(chains, graph->root_names->pdata[i]);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t object = graph->order[i], parent = graph->parents[object];

        of_objects[object] = follow(chains, of_objects[parent == graph->count ? object : parent],
                                    graph->nodes[object].type);
        chain_at(chains, of_objects[object])->objects++;
    }
}

struct root_path *root_paths_of(const struct object_graph *graph, uint32_t type_count)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct chain));
    g_autoptr(GHashTable) of_roots = g_hash_table_new(NULL, NULL),
                          following = g_hash_table_new(hash_word, NULL);
    struct chains chains = {all, of_roots, following};
    struct root_path *paths = g_new0(struct root_path, type_count + 1);

    count_chains(&chains, graph);
    for (guint i = 0; i < all->len; i++) {
        const struct chain *chain = chain_at(&chains, i);
        struct root_path *path = chain->objects ? &paths[chain->type] : NULL;

        if (!path || chain->objects <= path->objects)
            continue;
        *path = (struct root_path){chain->root, chain->objects, chain->length};
        for (; chain->length; chain = chain_at(&chains, chain->before))
            path->types[chain->length - 1] = chain->type;
    }
    return paths;
}
