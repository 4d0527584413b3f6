/* From a real frame to those that the source has: its method at its line, and the methods that were
 * inlined into it. Each is worked out once for an address and a goal. */
#include "binary/dwarf_lines.h"
#include "lines/il_search.h"
#include "lines/tree_search.h"
#include "locator.h"

#define MAX_CLUE_DISTANCE 16

struct expansion {
    struct expansion *next;
    const void *key; /* its callee, or the address itself if it allocates, or NULL */
    size_t count;
    struct frame_tags tags[];
};

void code_point_clear(struct code_point *point)
{
    while (point->expansions) {
        g_autofree struct expansion *first = point->expansions;

        point->expansions = first->next;
    }
}

static struct expansion *expansion_new(size_t count)
{
    struct expansion *expansion = g_malloc0(sizeof(*expansion) + count * sizeof(*expansion->tags));

    expansion->count = count;
    return expansion;
}

static struct event_module *describe_module(struct symbolizer *self, const struct module *module)
{
    struct event_module *known = g_hash_table_lookup(self->native_modules, module);

    if (!known) {
        known = g_new0(struct event_module, 1);
        *known = (struct event_module){.name = module->name, elf_image_build_id(module->image)};
        g_hash_table_insert(self->native_modules, (void *)module, known);
    }
    return known;
}

/* Without lines the offset is left out, or each instruction would make a stack of its own. */
static struct expansion *expand_native(struct symbolizer *self, const struct code_point *point,
                                       const struct frame_query *query)
{
    uint64_t address = point->place.address - point->place.module->bias;
    struct dwarf_frame found[MAX_NATIVE_INLINES] = {0};
    size_t count = dwarf_frames_at(point->place.module->image, address, found);
    struct expansion *expansion = expansion_new(MAX(count, 1));

    for (size_t i = 0; i < expansion->count; i++) {
        const struct dwarf_frame *own = &found[expansion->count - 1 - i];
        const struct code_info inlined = {(char *)own->function, point->symbol->kind};
        struct source_frame frame = {
            i ? locator_symbol(self, &inlined) : point->symbol,
            describe_module(self, point->place.module),
            {.offset = count ? (uint32_t)MIN(address, OFFSET_UNKNOWN) : OFFSET_UNKNOWN,
             .is_native = true,
             .is_inlined = i > 0}};

        location_set_line(&frame.location, own->source);
        expansion->tags[i] = query->tag(query->context, &frame);
    }
    return expansion;
}

static struct method *method_of_handle(struct symbolizer *self, uint64_t handle, bool may_be_freed)
{
    struct code_info code = {0};
    void *method = NULL;

    if (g_hash_table_lookup_extended(self->inlined_methods, GSIZE_TO_POINTER(handle), NULL,
                                     &method))
        return method;
    self->managed->ops->find_method(self->managed, handle, &code);
    g_free(code.name);
    method = assemblies_method(self->assemblies, &code.il, false);
    if (!may_be_freed)
        g_hash_table_insert(self->inlined_methods, GSIZE_TO_POINTER(handle), method);
    return method;
}

static bool search_tree(struct symbolizer *self, const struct code_point *point, struct goal goal,
                        struct chain *chain)
{
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct inline_node));
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct il_row));
    struct inline_tree tree = {nodes, rows};

    self->managed->ops->read_tree(self->managed, point->code.il.tree, &tree);

    g_autofree struct method **methods = g_new(struct method *, nodes->len + 1);

    for (guint i = 0; i < nodes->len; i++)
        methods[i] = method_of_handle(self, g_array_index(nodes, struct inline_node, i).handle,
                                      point->code.is_unloadable);
    return nodes->len && methods[0] == point->method &&
           tree_search(&tree, methods, point->code.il.native_offset, goal, chain);
}

static struct chain chain_of(struct symbolizer *self, const struct frame_query *query,
                             struct goal goal)
{
    const struct code_point *point = query->frames[0].point;
    struct il_query search = {point->method, point->code.il.span, goal, self->managed->inline_bytes,
                              self->managed->is_guided};
    struct chain chain;
    size_t clues = 0;

    /* A call without a goal is into the runtime, from whichever method the map says. */
    if (point->code.il.tree.size && (goal.type || goal.callee || !point->place.is_call) &&
        search_tree(self, point, goal, &chain))
        return chain;
    for (size_t i = 0; i < MIN(query->count, MAX_CLUE_DISTANCE) && clues < MAX_CLUES; i++) {
        struct method *method = query->frames[i].point->method;

        if (method && !method_is_frameworks(method))
            search.clues[clues++] = method;
    }
    return il_search(&search);
}

static struct symbol *symbol_of(struct symbolizer *self, struct method *method)
{
    const struct metadata *metadata = method_metadata(method);

    if (!method->symbol) {
        g_autofree char *name = metadata ? metadata_method_name(metadata, method->token) : NULL;

        method->symbol = locator_symbol(
            self, &(struct code_info){name, SYMBOL_MANAGED,
                                      name ? metadata_method_form(metadata, method->token) : 0});
    }
    return method->symbol;
}

static struct frame_tags tag_method(const struct frame_query *query, struct method *method,
                                    struct symbol *symbol, struct event_location location)
{
    const struct metadata *metadata = method_metadata(method);
    g_autofree char *signature = metadata ? signature_of_method(metadata, method->token) : NULL;
    struct source_frame frame = {symbol, method_module(method), location};

    frame.location.token = method->token;
    frame.location.signature = signature;
    location_set_line(&frame.location, method_line(method, location.offset));
    return query->tag(query->context, &frame);
}

static struct expansion *expand_managed(struct symbolizer *self, const struct frame_query *query,
                                        struct goal goal)
{
    struct chain chain = chain_of(self, query, goal);
    struct expansion *expansion = expansion_new(chain.length);

    for (unsigned i = 0; i < chain.length; i++) {
        struct method *method = chain.links[i].method;

        expansion->tags[i] =
            tag_method(query, method, i ? symbol_of(self, method) : query->frames[0].symbol,
                       (struct event_location){.offset = chain.links[i].offset,
                                               .is_inlined = i > 0,
                                               .is_inferred = i > 0 && chain.is_inferred,
                                               .reason = i + 1 == chain.length ? chain.reason : 0});
    }
    return expansion;
}

/* ASP.NET Core calls a handler from a dynamic method, and the JIT inlines a small one there. A call
 * that none of its callees is seen to make is taken for the handler's, if there is only one. */
static struct chain chain_in_dynamic(struct symbolizer *self, const struct code_point *point,
                                     struct goal goal)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint64_t));
    struct chain found = {0}, guess = {0};
    bool is_explained = !goal.callee;

    self->managed->ops->list_callees(self->managed, point->code.dynamic_method, handles);
    for (guint i = 0; i < handles->len; i++) {
        struct method *callee = method_of_handle(self, g_array_index(handles, uint64_t, i), true);

        if (callee && callee == goal.callee)
            return (struct chain){0};
        if (!callee || method_body(callee)->is_apart)
            continue;

        struct chain chain = il_search_strictly(&(struct il_query){
            callee, {0, NO_IL, NO_IL}, goal, self->managed->inline_bytes, .clues = {callee}});

        is_explained |= chain.length || (guess.length && !method_is_frameworks(callee));
        if (method_is_frameworks(callee))
            continue;
        found = found.length ? found : chain;
        guess = (struct chain){1, .links = {{callee}}};
    }
    return is_explained ? found : guess;
}

static struct expansion *expand_without_il(struct symbolizer *self, const struct frame_query *query,
                                           struct goal goal)
{
    const struct code_point *point = query->frames[0].point;
    struct chain chain =
        goal.type || goal.callee ? chain_in_dynamic(self, point, goal) : (struct chain){0};
    struct expansion *expansion = expansion_new(1 + chain.length);

    expansion->tags[0] = query->tag(query->context, &(struct source_frame){point->symbol});
    for (unsigned i = 0; i < chain.length; i++)
        expansion->tags[1 + i] =
            tag_method(query, chain.links[i].method, symbol_of(self, chain.links[i].method),
                       (struct event_location){.offset = chain.links[i].offset,
                                               .is_inlined = true,
                                               .is_inferred = true,
                                               .reason = i + 1 == chain.length ? chain.reason : 0});
    return expansion;
}

struct symbol *symbolizer_method_with(struct symbolizer *symbolizer, const struct il_code *code)
{
    struct method *method = assemblies_method(symbolizer->assemblies, code, false);

    return method ? symbol_of(symbolizer, method) : NULL;
}

struct frame_tags symbolizer_awaiter(struct symbolizer *symbolizer, const struct il_code *code,
                                     int32_t state, const struct frame_query *query)
{
    struct method *method = assemblies_method(symbolizer->assemblies, code, false);
    const struct metadata *metadata = method ? method_metadata(method) : NULL;

    if (!metadata)
        return (struct frame_tags){0};

    g_autoptr(GBytes) il = il_bytes(metadata, method->token);
    uint32_t offset =
        il_find_await(cursor_over(g_bytes_get_data(il, NULL), g_bytes_get_size(il)), state);

    return tag_method(query, method, symbol_of(symbolizer, method),
                      (struct event_location){.offset = offset});
}

static struct expansion *expand(struct symbolizer *self, const struct frame_query *query,
                                struct goal goal)
{
    const struct code_point *point = query->frames[0].point;

    if (point->method)
        return expand_managed(self, query, goal);
    if (point->place.module)
        return expand_native(self, point, query);
    return expand_without_il(self, query, goal);
}

/* One address allocates by one instruction, so the first type that it is seen with decides. */
const struct frame_tags *symbolizer_source_frames(struct symbolizer *symbolizer,
                                                  const struct frame_query *query, size_t *count)
{
    struct code_point *point = query->frames[0].point;
    struct goal goal = {0};

    if ((point->method || point->code.dynamic_method) && point->place.is_call)
        goal = (struct goal){query->type, query->callee ? query->callee->method : NULL};

    const void *key = goal.type ? (const void *)point : goal.callee;
    struct expansion **link = &point->expansions;

    while (*link && (*link)->key != key)
        link = &(*link)->next;

    struct expansion *found = *link ? *link : expand(symbolizer, query, goal);

    /* To the front, since a call may have thousands of callees. */
    *link = found->next;
    found->next = point->expansions;
    found->key = key;
    point->expansions = found;
    *count = found->count;
    return found->tags;
}
