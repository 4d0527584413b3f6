#include "frame_traits.h"

#include "resumptions.h"

#define INHERITED (STACK_HAS_MINE | STACK_HAS_MINE_IF_NATIVE | STACK_HAS_RUNTIME)

/* What a name says, of a method or of a module. */
struct origin {
    bool is_named;   /* by --my-code */
    bool is_library; /* if it is managed */
    bool is_system;  /* if it is native, like the next */
    bool is_runtime;
    uint8_t kind; /* a method's enum code_kind */
    uint8_t role; /* and its part in resumptions */
};

static struct origin origin_of_method(const struct name_parts *parts, const char *name)
{
    struct my_code *mine = parts->my_code;
    enum code_kind kind = code_kind_of(name);
    bool is_bare = strstr(name, "+0x"), is_glue = name[0] == '(' || !strcmp(name, NAME_STUB);

    return (struct origin){mine && kind >= CODE_NATIVE && my_code_has_method(mine, name),
                           method_is_of_framework(name),
                           is_bare && library_is_of_system(name),
                           is_glue || (is_bare && library_is_of_runtime(name)),
                           kind,
                           resumption_role_of(name, form_of(parts, name))};
}

static struct origin origin_of_module(struct my_code *mine, const char *file)
{
    return (struct origin){mine && *file && my_code_has_module(mine, file),
                           assembly_is_of_framework(file), library_is_of_system(file),
                           library_is_of_runtime(file)};
}

/* `module` is NULL if it is not known. */
static unsigned default_traits(const struct event_location *location, const struct origin *method,
                               const struct origin *module)
{
    const struct origin *origin = module ? module : method;

    if (method->kind == CODE_PLACEHOLDER || method->kind == CODE_KERNEL)
        return method->is_runtime ? STACK_HAS_RUNTIME : 0;
    if (location->id ? !location->is_native : method->kind == CODE_MANAGED)
        return STACK_HAS_RUNTIME | (origin->is_library ? 0 : FRAME_IS_MINE);
    if (origin->is_runtime)
        return STACK_HAS_RUNTIME;
    return origin->is_system ? 0 : FRAME_IS_MINE_IF_NATIVE;
}

static unsigned with_rules(unsigned traits, const struct name_parts *parts, bool has_native_process)
{
    if (parts->my_code)
        return traits & ~(FRAME_IS_MINE | FRAME_IS_MINE_IF_NATIVE);
    return has_native_process ? traits : traits & ~FRAME_IS_MINE_IF_NATIVE;
}

static unsigned with_stack_traits(unsigned traits, const struct view_rules *rules)
{
    if (traits & FRAME_IS_INLINED && rules->hides_inlined)
        return traits;
    return traits | (traits & FRAME_IS_MINE ? STACK_HAS_MINE : 0) |
           (traits & FRAME_IS_MINE_IF_NATIVE ? STACK_HAS_MINE_IF_NATIVE : 0);
}

void frame_traits_find(GByteArray *traits, const struct name_table *names, bool has_native_process)
{
    const struct name_parts *parts = names->parts;
    uint32_t method_count = names->methods->len;
    uint32_t module_count = locations_module_count(parts->locations);
    g_autofree struct origin *methods = g_new0(struct origin, method_count + 1);
    g_autofree struct origin *modules = g_new0(struct origin, module_count + 1);
    g_autofree uint8_t *states = g_new0(uint8_t, stack_tree_size(parts->stacks) + 1);

    for (uint32_t id = 0; id < method_count; id++)
        methods[id] = origin_of_method(parts, name_of(names, names->methods, id));
    for (uint32_t id = 0; id < module_count; id++)
        modules[id] =
            origin_of_module(parts->my_code, locations_module(parts->locations, id)->name);
    g_byte_array_set_size(traits, stack_tree_size(parts->stacks));
    for (uint32_t stack = 0; stack < traits->len; stack++) {
        struct stack_node node = stack_tree_node(parts->stacks, stack);
        const struct event_location *location = locations_at(parts->locations, node.location);
        const struct origin *method = &methods[MIN(node.method, method_count)];
        const struct origin *module = *locations_module(parts->locations, location->module)->name
                                          ? &modules[location->module]
                                          : NULL;
        unsigned own =
            with_rules(default_traits(location, method, module), parts, has_native_process);
        uint32_t caller = node.caller < stack ? node.caller : STACK_EMPTY;
        uint8_t state = states[caller];

        own |= method->is_named || (module && module->is_named) ? FRAME_IS_MINE : 0;
        /* --no-inlined keeps a resumed frame, as there is no caller for it to count as. */
        if (resumption_step(&state, method->role, location) && names->cuts)
            own |= FRAME_IS_RESUMED;
        else
            own |= (location->is_inlined ? FRAME_IS_INLINED : 0) |
                   (stack ? traits->data[caller] & INHERITED : 0);
        states[stack] = state;
        traits->data[stack] = (uint8_t)with_stack_traits(own, parts->rules);
    }
}
