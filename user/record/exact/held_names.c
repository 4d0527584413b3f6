#include "held_names.h"

#include "stack_tree.h"

struct held_name {
    const char *text; /* NULL until it is known */
    enum method_form form;
    uint32_t public_id;
};

struct held_names {
    struct catalog *held, *public;
    GArray *names[NAME_KIND_COUNT]; /* struct held_name, by id */
    GStringChunk *texts;
    struct stack_tree *stacks;
    GHashTable *public_stacks;
};

static struct held_name *name_of(const struct held_names *names, enum name_kind kind, uint32_t id)
{
    if (id >= names->names[kind]->len)
        g_array_set_size(names->names[kind], id + 1);
    return &g_array_index(names->names[kind], struct held_name, id);
}

static void hold(void *consumer, const struct event *event)
{
    struct held_names *names = consumer;
    enum name_kind kind = event->kind == EVENT_TYPE_NAME ? NAME_OF_TYPE : NAME_OF_METHOD;

    if (event->kind == EVENT_STACK) {
        stack_tree_add(names->stacks, &event->stack);
        return;
    }

    struct held_name *name = name_of(names, kind, event->name.id);

    name->text = g_string_chunk_insert(names->texts, event->name.text);
    name->form = event->name.form;
    if (name->public_id)
        catalog_name(names->public, kind, name->public_id, name->text);
}

struct held_names *held_names_new(struct catalog *public)
{
    struct held_names *names = g_new0(struct held_names, 1);

    *names = (struct held_names){catalog_new((struct event_sink){hold, names}), public};
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        names->names[kind] = g_array_new(false, true, sizeof(struct held_name));
    names->texts = g_string_chunk_new(16 << 10);
    names->stacks = stack_tree_new();
    names->public_stacks = g_hash_table_new(NULL, NULL);
    return names;
}

void held_names_free(struct held_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->public_stacks);
    stack_tree_free(names->stacks);
    g_string_chunk_free(names->texts);
    for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
        g_array_unref(names->names[kind]);
    catalog_free(names->held);
    g_free(names);
}

struct catalog *held_names_catalog(const struct held_names *names)
{
    return names->held;
}

static uint32_t publish(struct held_names *names, enum name_kind kind, uint32_t id)
{
    struct held_name *name = name_of(names, kind, id);

    if (!name->public_id)
        name->public_id = name->text
                              ? catalog_intern_as(names->public, kind, name->text, name->form)
                              : catalog_reserve(names->public, kind);
    return name->public_id;
}

uint32_t held_names_publish_type(struct held_names *names, uint32_t type)
{
    return publish(names, NAME_OF_TYPE, type);
}

uint32_t held_names_publish_stack(struct held_names *names, uint32_t stack)
{
    uint32_t methods[MAX_STACK_DEPTH];
    uint32_t id =
        GPOINTER_TO_UINT(g_hash_table_lookup(names->public_stacks, GUINT_TO_POINTER(stack)));

    if (id)
        return id;
    for (size_t depth = stack_tree_methods(names->stacks, stack, methods); depth--;)
        id = catalog_stack(names->public, id, publish(names, NAME_OF_METHOD, methods[depth]));
    g_hash_table_insert(names->public_stacks, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(id));
    return id;
}

bool held_names_has_frame(const struct held_names *names, uint32_t stack, const char *prefix)
{
    uint32_t methods[MAX_STACK_DEPTH];

    for (size_t depth = stack_tree_methods(names->stacks, stack, methods); depth--;) {
        const char *text = name_of(names, NAME_OF_METHOD, methods[depth])->text;

        if (text && g_str_has_prefix(text, prefix))
            return true;
    }
    return false;
}
