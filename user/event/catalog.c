#include "catalog.h"

#include "printable.h"
#include "word_keys.h"

struct name {
    const char *text; /* NULL until it is known */
    enum method_form form;
    bool is_used;
};

struct stack {
    uint32_t caller, method;
    /* A stack mostly goes on as it last did, and its frames' ids are neighbours, so this misses
     * the CPU's cache far less than the table does. */
    uint32_t last_callee;
    bool is_used;
};

struct catalog {
    struct event_sink next;
    GStringChunk *texts;
    GArray *names[NAME_KIND_COUNT];        /* struct name, by id */
    GHashTable *name_ids[NAME_KIND_COUNT]; /* text -> id */
    GArray *stacks;                        /* struct stack, by id */
    GHashTable *stack_ids;                 /* caller and method in one word -> id */
};

static struct name *name_at(const struct catalog *catalog, enum name_kind kind, uint32_t id)
{
    return &g_array_index(catalog->names[kind], struct name, id);
}

static struct stack *stack_at(const struct catalog *catalog, uint32_t id)
{
    return &g_array_index(catalog->stacks, struct stack, id);
}

struct catalog *catalog_new(struct event_sink next)
{
    struct catalog *catalog = g_new0(struct catalog, 1);

    catalog->next = next;
    catalog->texts = g_string_chunk_new(16 << 10);
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++) {
        catalog->names[kind] = g_array_set_size(g_array_new(false, true, sizeof(struct name)), 1);
        catalog->name_ids[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    }
    catalog->stacks = g_array_set_size(g_array_new(false, true, sizeof(struct stack)), 1);
    catalog->stack_ids = g_hash_table_new(hash_word, NULL);
    stack_at(catalog, STACK_EMPTY)->is_used = true;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++) {
        g_hash_table_unref(catalog->name_ids[kind]);
        g_array_unref(catalog->names[kind]);
    }
    g_hash_table_unref(catalog->stack_ids);
    g_array_unref(catalog->stacks);
    g_string_chunk_free(catalog->texts);
    g_free(catalog);
}

static void announce_name(const struct catalog *catalog, enum name_kind kind, uint32_t id)
{
    const struct name *name = name_at(catalog, kind, id);

    if (!name->text || !name->is_used)
        return;

    /* Other tools print the names in a log as they are. */
    g_autofree char *text = printable(name->text);

    event_emit(catalog->next,
               &(struct event){kind == NAME_OF_TYPE ? EVENT_TYPE_NAME : EVENT_METHOD_NAME,
                               .name = {id, text, name->form}});
}

static void use_name(struct catalog *catalog, enum name_kind kind, uint32_t id)
{
    if (name_at(catalog, kind, id)->is_used)
        return;
    name_at(catalog, kind, id)->is_used = true;
    announce_name(catalog, kind, id);
}

static void use_new_stack(struct catalog *catalog, uint32_t id)
{
    g_autoptr(GArray) unused = g_array_new(false, false, sizeof(id));

    for (; !stack_at(catalog, id)->is_used; id = stack_at(catalog, id)->caller)
        g_array_append_val(unused, id);
    for (guint i = unused->len; i--;) {
        struct stack *stack = stack_at(catalog, id = g_array_index(unused, uint32_t, i));

        stack->is_used = true;
        use_name(catalog, NAME_OF_METHOD, stack->method);
        event_emit(catalog->next,
                   &(struct event){EVENT_STACK, .stack = {id, stack->caller, stack->method}});
    }
}

static void consume(void *consumer, const struct event *event)
{
    struct catalog *catalog = consumer;
    struct event_site site = event_site(event);

    use_name(catalog, NAME_OF_TYPE, site.type);
    if (!stack_at(catalog, site.stack)->is_used)
        use_new_stack(catalog, site.stack);
    event_emit(catalog->next, event);
}

struct event_sink catalog_sink(struct catalog *catalog)
{
    return (struct event_sink){consume, catalog};
}

uint32_t catalog_reserve(struct catalog *catalog, enum name_kind kind)
{
    return g_array_set_size(catalog->names[kind], catalog->names[kind]->len + 1)->len - 1;
}

void catalog_name(struct catalog *catalog, enum name_kind kind, uint32_t id, const char *name)
{
    name_at(catalog, kind, id)->text = g_string_chunk_insert_const(catalog->texts, name);
    announce_name(catalog, kind, id);
}

uint32_t catalog_intern(struct catalog *catalog, enum name_kind kind, const char *name)
{
    return catalog_intern_as(catalog, kind, name, FORM_UNKNOWN);
}

uint32_t catalog_intern_as(struct catalog *catalog, enum name_kind kind, const char *name,
                           enum method_form form)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->name_ids[kind], name));

    if (!id) {
        char *text = g_string_chunk_insert(catalog->texts, name);

        id = catalog_reserve(catalog, kind);
        *name_at(catalog, kind, id) = (struct name){text, form};
        g_hash_table_insert(catalog->name_ids[kind], text, GUINT_TO_POINTER(id));
    }
    return id;
}

uint32_t catalog_stack(struct catalog *catalog, uint32_t caller, uint32_t method)
{
    uint32_t id = stack_at(catalog, caller)->last_callee;
    void *pair = GSIZE_TO_POINTER((uint64_t)caller << 32 | method);

    if (id && stack_at(catalog, id)->method == method)
        return id;
    id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->stack_ids, pair));
    if (!id) {
        id = catalog->stacks->len;
        g_array_append_vals(catalog->stacks, &(struct stack){caller, method}, 1);
        g_hash_table_insert(catalog->stack_ids, pair, GUINT_TO_POINTER(id));
    }
    return stack_at(catalog, caller)->last_callee = id;
}

bool catalog_has_frame(const struct catalog *catalog, uint32_t stack, const char *prefix)
{
    for (; stack != STACK_EMPTY; stack = stack_at(catalog, stack)->caller) {
        const char *text = name_at(catalog, NAME_OF_METHOD, stack_at(catalog, stack)->method)->text;

        if (text && g_str_has_prefix(text, prefix))
            return true;
    }
    return false;
}
