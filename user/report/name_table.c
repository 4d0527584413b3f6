#include "name_table.h"

#include "printable.h"
#include "source_names.h"
#include "stack_tree.h"

struct name_table {
    GStringChunk *texts;
    GPtrArray *types, *methods; /* by id */
    struct stack_tree *stacks;
    const char *unknown;

    GHashTable *forms;         /* a name -> enum method_form, where the recorder has told */
    GHashTable *source_names;  /* a name -> the source's spelling, where that differs */
    struct name_table *source; /* has only `types` and `methods` of its own */
};

struct name_table *name_table_new(Arena *arena)
{
    struct name_table *names = ARENA_NEW(arena, name_table);

    names->texts = ARENA_KEEP(arena, g_string_chunk_new(16 << 10), g_string_chunk_free);
    names->types = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref);
    names->methods = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref);
    names->stacks = ARENA_KEEP(arena, stack_tree_new(), stack_tree_free);
    names->unknown = name_table_intern(names, NAME_UNKNOWN);
    names->source = ARENA_COPY(arena, *names);
    names->source->types = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref);
    names->source->methods = ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref);
    names->forms = arena_map(arena, NULL);
    names->source_names = arena_map(arena, NULL);
    return names;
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
    if (name->form)
        g_hash_table_insert(names->forms, by_id->pdata[name->id], GUINT_TO_POINTER(name->form));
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

static bool runs_async_methods(const char *name)
{
    static const char *const marks[] = {"MethodBuilder", "ExecutionContext.", "StateMachineBox"};

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(name, marks[i]))
            return g_str_has_prefix(name, "System.");
    }
    return false;
}

/* Where nobody has told, a state machine is async if the library's own machinery calls it. */
static GHashTable *names_called_as_async(const struct name_table *names)
{
    GHashTable *called = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_runner = g_new0(bool, names->methods->len);

    for (guint id = 0; id < names->methods->len; id++)
        is_runner[id] = runs_async_methods(name_of(names, names->methods, id));
    for (uint32_t stack = 1; stack < stack_tree_size(names->stacks); stack++) {
        struct stack_node node = stack_tree_node(names->stacks, stack);
        uint32_t caller = stack_tree_node(names->stacks, node.caller).method;

        if (caller < names->methods->len && is_runner[caller])
            g_hash_table_add(called, (char *)name_of(names, names->methods, node.method));
    }
    return called;
}

/* Takes over `spelled`, which may be NULL. */
static void add_source_name(struct name_table *names, GPtrArray *by_id, const char *name,
                            char *spelled)
{
    const char *source_name = spelled ? name_table_intern(names, spelled) : name;

    if (spelled)
        g_hash_table_insert(names->source_names, (char *)name, (char *)source_name);
    g_ptr_array_add(by_id, (char *)source_name);
    g_free(spelled);
}

const struct name_table *name_table_spelled(struct name_table *names, enum spelling spelling)
{
    if (spelling == SPELLING_COMPILED)
        return names;

    g_autoptr(GHashTable) called_as_async = names_called_as_async(names);
    struct name_table *source = names->source;

    g_ptr_array_set_size(source->types, 0);
    g_ptr_array_set_size(source->methods, 0);
    for (guint id = 0; id < names->types->len; id++) {
        const char *name = name_of(names, names->types, id);

        add_source_name(names, source->types, name, source_name_of_type(name));
    }
    for (guint id = 0; id < names->methods->len; id++) {
        const char *name = name_of(names, names->methods, id);
        enum method_form form = GPOINTER_TO_UINT(g_hash_table_lookup(names->forms, name));

        if (!form && g_hash_table_contains(called_as_async, name))
            form = FORM_ASYNC;
        add_source_name(names, source->methods, name, source_name_of_method(name, form));
    }
    return source;
}

const char *name_table_in_source(const struct name_table *names, const char *name)
{
    const char *source_name = g_hash_table_lookup(names->source_names, name);

    return source_name ? source_name : name;
}

const char *name_table_innermost(const struct name_table *names, uint32_t stack)
{
    return name_of(names, names->methods, stack_tree_node(names->stacks, stack).method);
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
