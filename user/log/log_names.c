#include "log_names.h"

#include "word_keys.h"

#define RECENT_VTABLES 256

struct entry {
    uint32_t id;
    const char *name; /* NULL until it is defined */
    bool is_wrapper;
};

struct vtable {
    uint64_t class_id;
    bool is_defined;
    uint32_t early_id;       /* of its uses before that, or 0 */
    uint64_t early_class_id; /* what it was first defined as */
};

struct log_names {
    struct catalog *catalog;
    GHashTable *entries[ID_METHOD + 1]; /* the file's id -> struct entry */
    GHashTable *vtables;                /* -> struct vtable */
    GHashTable *others;                 /* with its kind -> the catalog's id */
    GStringChunk *texts;
    uint64_t generation;
    struct recent_vtable {
        uint64_t id_in_file;
        uint32_t id;
    } recent_vtables[RECENT_VTABLES];

    /* One stack mostly begins as the last one did, which saves two look-ups for each frame. */
    struct log_stack last;
    uint32_t last_ids[MAX_STACK_DEPTH]; /* up to each of its frames, without wrappers */
};

struct log_names *log_names_new(struct catalog *catalog)
{
    struct log_names *names = g_new0(struct log_names, 1);

    names->catalog = catalog;
    names->generation = 1;
    for (int kind = 0; kind <= ID_METHOD; kind++)
        names->entries[kind] = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    names->vtables = g_hash_table_new_full(hash_word, NULL, NULL, g_free);
    names->others = g_hash_table_new(hash_word, NULL);
    names->texts = g_string_chunk_new(16 << 10);
    return names;
}

void log_names_free(struct log_names *names)
{
    g_string_chunk_free(names->texts);
    g_hash_table_unref(names->others);
    g_hash_table_unref(names->vtables);
    for (int kind = 0; kind <= ID_METHOD; kind++)
        g_hash_table_unref(names->entries[kind]);
    g_free(names);
}

/* Equal names get one id, so that many logs of one program take no more memory than one. */
static struct entry *define(struct log_names *names, enum id_kind kind, uint64_t id_in_file,
                            const char *name, enum method_form form)
{
    struct entry *entry = find_or_add_word(names->entries[kind], id_in_file, sizeof(*entry));

    names->generation += kind == ID_METHOD && entry->id;
    if (entry->id && !entry->name)
        catalog_name(names->catalog, kind, entry->id, name);
    entry->id = catalog_intern_as(names->catalog, kind, name, form);
    entry->name = g_string_chunk_insert_const(names->texts, name);
    return entry;
}

static const struct entry *use(struct log_names *names, enum id_kind kind, uint64_t id_in_file)
{
    struct entry *entry = find_or_add_word(names->entries[kind], id_in_file, sizeof(*entry));

    if (!entry->id)
        entry->id = catalog_reserve(names->catalog, kind);
    return entry;
}

void log_names_define_class(struct log_names *names, uint64_t class_id, const char *name)
{
    define(names, ID_TYPE, class_id, name, FORM_UNKNOWN);
    memset(names->recent_vtables, 0, sizeof(names->recent_vtables));
}

void log_names_define_vtable(struct log_names *names, uint64_t vtable_id, uint64_t class_id)
{
    struct vtable *vtable = find_or_add_word(names->vtables, vtable_id, sizeof(*vtable));

    if (!vtable->is_defined)
        vtable->early_class_id = class_id;
    vtable->class_id = class_id;
    vtable->is_defined = true;
    memset(names->recent_vtables, 0, sizeof(names->recent_vtables));
}

void log_names_define_method(struct log_names *names, uint64_t method, const char *name,
                             enum method_form form, bool is_wrapper)
{
    define(names, ID_METHOD, method, name, form)->is_wrapper = is_wrapper;
    names->last.depth = 0;
}

uint32_t log_names_class(struct log_names *names, uint64_t class_id)
{
    return use(names, ID_TYPE, class_id)->id;
}

static uint32_t look_up_vtable(struct log_names *names, uint64_t vtable_id)
{
    struct vtable *vtable = find_or_add_word(names->vtables, vtable_id, sizeof(*vtable));

    if (vtable->is_defined)
        return log_names_class(names, vtable->class_id);
    if (!vtable->early_id)
        vtable->early_id = catalog_reserve(names->catalog, ID_TYPE);
    return vtable->early_id;
}

uint32_t log_names_vtable(struct log_names *names, uint64_t vtable_id)
{
    struct recent_vtable *recent =
        &names->recent_vtables[hash_word(GSIZE_TO_POINTER(vtable_id)) % RECENT_VTABLES];

    if (!recent->id || recent->id_in_file != vtable_id)
        *recent = (struct recent_vtable){vtable_id, look_up_vtable(names, vtable_id)};
    return recent->id;
}

uint64_t log_names_generation(const struct log_names *names)
{
    return names->generation;
}

const char *log_names_vtable_text(const struct log_names *names, uint64_t vtable_id)
{
    const struct vtable *vtable = g_hash_table_lookup(names->vtables, GSIZE_TO_POINTER(vtable_id));
    const struct entry *class =
        vtable ? g_hash_table_lookup(names->entries[ID_TYPE], GSIZE_TO_POINTER(vtable->class_id))
               : NULL;

    return class ? class->name : NULL;
}

uint32_t log_names_method(struct log_names *names, uint64_t method)
{
    return use(names, ID_METHOD, method)->id;
}

bool log_names_is_wrapper(struct log_names *names, uint64_t method)
{
    return use(names, ID_METHOD, method)->is_wrapper;
}

static uint32_t root_of(struct log_names *names, const struct log_stack *stack)
{
    if (!stack->is_truncated)
        return STACK_EMPTY;
    return catalog_stack(names->catalog, STACK_EMPTY,
                         catalog_intern(names->catalog, ID_METHOD, NAME_TRUNCATED));
}

uint32_t log_names_stack(struct log_names *names, const struct log_stack *stack, bool is_to_leaf)
{
    struct log_stack *last = &names->last;
    size_t most = stack->is_truncated == last->is_truncated ? MIN(stack->depth, last->depth) : 0;
    size_t at = 0;

    while (at < most && stack->methods[at] == last->methods[at])
        at++;

    uint32_t id = at ? names->last_ids[at - 1] : root_of(names, stack);

    for (; at < stack->depth; at++) {
        const struct entry *method = use(names, ID_METHOD, stack->methods[at]);

        id = method->is_wrapper ? id : catalog_stack(names->catalog, id, method->id);
        last->methods[at] = stack->methods[at];
        names->last_ids[at] = id;
    }
    last->depth = stack->depth;
    last->is_truncated = stack->is_truncated;
    while (is_to_leaf && at && use(names, ID_METHOD, stack->methods[at - 1])->is_wrapper)
        at--;
    for (; at < stack->depth; at++)
        id = catalog_stack(names->catalog, id, log_names_method(names, stack->methods[at]));
    return id;
}

uint32_t log_names_id(const struct log_names *names, enum id_kind kind, uint32_t id_in_file)
{
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(names->others, GSIZE_TO_POINTER((uint64_t)kind << 32 | id_in_file)));
}

void log_names_define_id(struct log_names *names, enum id_kind kind, uint32_t id_in_file,
                         uint32_t id)
{
    if (id_in_file)
        g_hash_table_insert(names->others, GSIZE_TO_POINTER((uint64_t)kind << 32 | id_in_file),
                            GUINT_TO_POINTER(id));
}

void log_names_finish(struct log_names *names)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, names->vtables);
    for (struct vtable *vtable; g_hash_table_iter_next(&iterator, NULL, (void **)&vtable);) {
        const struct entry *class =
            g_hash_table_lookup(names->entries[ID_TYPE], GSIZE_TO_POINTER(vtable->early_class_id));

        if (vtable->early_id && vtable->is_defined && class && class->name)
            catalog_name(names->catalog, ID_TYPE, vtable->early_id, class->name);
    }
}
