#include "name_table.h"

#include "frame_traits.h"
#include "printable.h"
#include "source_names.h"

static struct name_table *table_new(Arena *arena, struct name_parts *parts)
{
    struct name_table names = {parts, ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref),
                               ARENA_KEEP(arena, g_ptr_array_new(), g_ptr_array_unref)};

    return ARENA_COPY(arena, names);
}

struct name_table *name_table_new(Arena *arena, const struct view_rules *rules)
{
    struct name_parts *parts = ARENA_NEW(arena, name_parts);
    struct name_table *names = table_new(arena, parts), *source = table_new(arena, parts);

    *parts = (struct name_parts){
        .rules = rules,
        .texts = ARENA_KEEP(arena, g_string_chunk_new(16 << 10), g_string_chunk_free),
        .stacks = ARENA_KEEP(arena, stack_tree_new(), stack_tree_free),
        .locations = locations_new(arena),
        .my_code = my_code_new(arena, rules->my_code),
        .joins = ARENA_ROWS(arena, joined_stacks),
        .made = ARENA_ROWS(arena, made_frame),
        .forms = arena_map(arena, NULL),
        .source_names = arena_map(arena, NULL),
        .signed_names = arena_map(arena, g_free),
        .traits = ARENA_KEEP(arena, g_byte_array_new(), g_byte_array_unref)};
    parts->unknown = name_table_intern(names, NAME_UNKNOWN);
    parts->physical = ARENA_COPY(arena, *names);
    names->cuts = source->cuts = !rules->is_physical;
    for (unsigned spelling = 0; spelling < SPELLING_COUNT; spelling++) {
        struct name_table view = spelling & SPELLING_SOURCE ? *source : *names;

        view.hides_inlined = rules->hides_inlined;
        view.hides_others = rules->is_just_my_code;
        view.tells_overloads = spelling & SPELLING_SOURCE && !rules->is_for_diff;
        view.tells_lines = spelling & SPELLING_BY_LINE;
        view.tells_inlining = spelling & SPELLING_BY_INLINING;
        parts->views[spelling] = ARENA_COPY(arena, view);
    }
    return names;
}

const char *name_table_intern(struct name_table *names, const char *text)
{
    g_autofree char *clean = printable(*text ? text : NAME_UNKNOWN);

    return g_string_chunk_insert_const(names->parts->texts, clean);
}

static void set_name(struct name_table *names, GPtrArray *by_id, const struct event_name *name)
{
    if (name->id >= by_id->len)
        g_ptr_array_set_size(by_id, (int)name->id + 1);
    by_id->pdata[name->id] = (char *)name_table_intern(names, name->text);
    if (name->form)
        g_hash_table_insert(names->parts->forms, by_id->pdata[name->id],
                            GUINT_TO_POINTER(name->form));
}

void name_table_consume(struct name_table *names, const struct event *event)
{
    if (event->kind == EVENT_TYPE_NAME)
        set_name(names, names->types, &event->name);
    else if (event->kind == EVENT_METHOD_NAME)
        set_name(names, names->methods, &event->name);
    else if (event->kind == EVENT_STACK)
        stack_tree_add(names->parts->stacks, &event->stack);
    else if (event->kind == EVENT_MODULE || event->kind == EVENT_LOCATION)
        locations_consume(names->parts->locations, event);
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
    for (uint32_t stack = 1; stack < stack_tree_size(names->parts->stacks); stack++) {
        struct stack_node node = stack_tree_node(names->parts->stacks, stack);
        uint32_t caller = stack_tree_node(names->parts->stacks, node.caller).method;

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
        g_hash_table_insert(names->parts->source_names, (char *)name, (char *)source_name);
    g_ptr_array_add(by_id, (char *)source_name);
    g_free(spelled);
}

static void spell_as_source(struct name_table *names)
{
    g_autoptr(GHashTable) called_as_async = names_called_as_async(names);
    struct name_table *source = names->parts->views[SPELLING_SOURCE];

    g_ptr_array_set_size(source->types, 0);
    g_ptr_array_set_size(source->methods, 0);
    for (guint id = 0; id < names->types->len; id++) {
        const char *name = name_of(names, names->types, id);

        add_source_name(names, source->types, name, source_name_of_type(name));
    }
    for (guint id = 0; id < names->methods->len; id++) {
        const char *name = name_of(names, names->methods, id);
        enum method_form form = form_of(names->parts, name);

        if (!form && g_hash_table_contains(called_as_async, name))
            form = FORM_ASYNC;
        add_source_name(names, source->methods, name, source_name_of_method(name, form));
    }
}

/* Takes over `text`. */
static const char *intern_new(struct name_table *names, char *text)
{
    const char *name = name_table_intern(names, text);

    g_free(text);
    return name;
}

/* In the source's spelling a signature tells overloads apart only if two of them were recorded. */
static void spell_signatures(struct name_table *names)
{
    struct name_parts *parts = names->parts;
    const GPtrArray *sources = parts->views[SPELLING_SOURCE]->methods;
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* a name -> a signature of it */
    g_autoptr(GHashTable) overloaded = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct stack_node));

    g_hash_table_remove_all(parts->signed_names);
    for (uint32_t stack = 1; stack < stack_tree_size(parts->stacks); stack++) {
        struct stack_node node = stack_tree_node(parts->stacks, stack);
        const char *signature = locations_at(parts->locations, node.location)->signature;

        if (!*signature || signed_name_of(parts, node))
            continue;

        const char *name = name_of(names, sources, node.method);
        const char *first = g_hash_table_lookup(firsts, name);

        if (!first)
            g_hash_table_insert(firsts, (char *)name, (char *)signature);
        else if (first != signature && name != parts->unknown)
            g_hash_table_add(overloaded, (char *)name);
        g_hash_table_insert(parts->signed_names, signed_name_key(node),
                            g_new0(struct signed_name, 1));
        g_array_append_val(nodes, node);
    }
    for (guint i = 0; i < nodes->len; i++) {
        struct stack_node node = g_array_index(nodes, struct stack_node, i);
        struct signed_name *name = g_hash_table_lookup(parts->signed_names, signed_name_key(node));
        const char *signature = locations_at(parts->locations, node.location)->signature;
        const char *plain = name_of(names, sources, node.method);
        const char *source = intern_new(names, source_name_with_signature(plain, signature));

        name->compiled = intern_new(
            names, g_strconcat(name_of(names, names->methods, node.method), signature, NULL));
        name->source = g_hash_table_contains(overloaded, plain) ? source : plain;
        g_hash_table_insert(parts->source_names, (char *)name->compiled, (char *)source);
    }
}

void name_table_bind(struct name_table *names, bool has_native_process)
{
    spell_as_source(names);
    spell_signatures(names);
    frame_traits_find(names->parts->traits, names, has_native_process);
}

const struct name_table *name_table_view(const struct name_table *names, enum spelling spelling)
{
    return names->parts->views[spelling];
}

const struct name_table *name_table_physical(const struct name_table *names)
{
    return names->parts->physical;
}

bool name_table_is_by_line(const struct name_table *names)
{
    return names->tells_lines;
}

const char *name_table_in_source(const struct name_table *names, const char *name)
{
    const char *source_name = g_hash_table_lookup(names->parts->source_names, name);

    return source_name ? source_name : name;
}

bool name_table_is_async(struct name_table *names, const char *type)
{
    const char *body =
        name_table_in_source(names, intern_new(names, g_strconcat(type, ".MoveNext", NULL)));

    return g_str_has_suffix(body, " (async)") || g_str_has_suffix(body, " (async lambda)");
}

const char *name_table_type(const struct name_table *names, uint32_t type)
{
    return name_of(names, names->types, type);
}

const struct locations *name_table_locations(const struct name_table *names)
{
    return names->parts->locations;
}

bool name_table_has_my_code(const struct name_table *names, guint pattern)
{
    return my_code_has_matched(names->parts->my_code, pattern);
}
