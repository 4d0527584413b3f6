#include "name_table.h"

#include "printable.h"
#include "stack_tree.h"

#include <glib.h>

struct name_table {
    GStringChunk *texts;
    GPtrArray *types, *methods; /* by id */
    struct stack_tree *stacks;
    const char *unknown;
};

struct name_table *name_table_new(void)
{
    struct name_table *names = g_new0(struct name_table, 1);

    names->texts = g_string_chunk_new(16 << 10);
    names->types = g_ptr_array_new();
    names->methods = g_ptr_array_new();
    names->stacks = stack_tree_new();
    names->unknown = name_table_intern(names, NAME_UNKNOWN);
    return names;
}

void name_table_free(struct name_table *names)
{
    if (!names)
        return;
    stack_tree_free(names->stacks);
    g_ptr_array_unref(names->methods);
    g_ptr_array_unref(names->types);
    g_string_chunk_free(names->texts);
    g_free(names);
}

const char *name_table_intern(struct name_table *names, const char *text)
{
    g_autofree char *clean = printable(*text ? text : NAME_UNKNOWN);

    return g_string_chunk_insert_const(names->texts, clean);
}

static void set_name(struct name_table *names, GPtrArray *by_id, const struct event_name *name)
{
    if (name->id >= by_id->len)
        g_ptr_array_set_size(by_id, (int)name->id + 1);
    by_id->pdata[name->id] = (char *)name_table_intern(names, name->text);
}

void name_table_consume(struct name_table *names, const struct event *event)
{
    if (event->kind == EVENT_TYPE_NAME)
        set_name(names, names->types, &event->name);
    else if (event->kind == EVENT_METHOD_NAME)
        set_name(names, names->methods, &event->name);
    else if (event->kind == EVENT_STACK)
        stack_tree_add(names->stacks, &event->stack);
}

static const char *name_of(const struct name_table *names, const GPtrArray *by_id, uint32_t id)
{
    return id < by_id->len && by_id->pdata[id] ? by_id->pdata[id] : names->unknown;
}

const char *name_table_type(const struct name_table *names, uint32_t type)
{
    return name_of(names, names->types, type);
}

size_t name_table_frames(const struct name_table *names, uint32_t stack,
                         const char *frames[static MAX_STACK_DEPTH])
{
    uint32_t methods[MAX_STACK_DEPTH];
    size_t depth = stack_tree_methods(names->stacks, stack, methods);

    for (size_t i = 0; i < depth; i++)
        frames[i] = name_of(names, names->methods, methods[i]);
    return depth;
}

int name_table_compare_stacks(const struct name_table *names, uint32_t a, uint32_t b)
{
    while (a != b && a != STACK_EMPTY && b != STACK_EMPTY) {
        struct stack_node left = stack_tree_node(names->stacks, a);
        struct stack_node right = stack_tree_node(names->stacks, b);
        const char *left_name = name_of(names, names->methods, left.method);
        const char *right_name = name_of(names, names->methods, right.method);

        if (left_name != right_name)
            return strcmp(left_name, right_name);
        a = left.caller;
        b = right.caller;
    }
    return a == b ? 0 : a == STACK_EMPTY ? -1 : 1;
}
