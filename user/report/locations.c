#include "locations.h"

#include "printable.h"

struct locations {
    GStringChunk *texts;
    GArray *locations, *modules; /* by id */
    GHashTable *states;          /* a build -> enum lines_state */
};

struct locations *locations_new(Arena *arena)
{
    struct locations locations = {
        ARENA_KEEP(arena, g_string_chunk_new(4096), g_string_chunk_free),
        ARENA_ROWS(arena, event_location), ARENA_ROWS(arena, event_module),
        ARENA_KEEP(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_hash_table_unref)};

    return ARENA_COPY(arena, locations);
}

static const char no_text[] = "";

static const char *intern(struct locations *locations, const char *text)
{
    if (!text || !*text)
        return no_text;

    g_autofree char *clean = printable(text);

    return g_string_chunk_insert_const(locations->texts, clean);
}

static char *build_of(const struct event_module *module)
{
    return g_strconcat(module->name, "\n", module->build_id, NULL);
}

static void add_module(struct locations *locations, struct event_module module)
{
    module.name = intern(locations, module.name);
    module.build_id = intern(locations, module.build_id);
    module.pdb_id = intern(locations, module.pdb_id);
    g_array_set_size(locations->modules, MAX(locations->modules->len, module.id + 1));
    g_array_index(locations->modules, struct event_module, module.id) = module;
    if (module.lines > locations_lines_state(locations, module.id))
        g_hash_table_insert(locations->states, build_of(&module), GUINT_TO_POINTER(module.lines));
}

static void add_location(struct locations *locations, struct event_location location)
{
    location.file = intern(locations, location.file);
    location.checksum = intern(locations, location.checksum);
    location.signature = intern(locations, location.signature);
    location.line = *location.file ? location.line : 0;
    g_array_set_size(locations->locations, MAX(locations->locations->len, location.id + 1));
    g_array_index(locations->locations, struct event_location, location.id) = location;
}

void locations_consume(struct locations *locations, const struct event *event)
{
    if (event->kind == EVENT_MODULE)
        add_module(locations, event->module);
    else
        add_location(locations, event->location);
}

const struct event_location *locations_at(const struct locations *locations, uint32_t id)
{
    static const struct event_location none = {
        .offset = OFFSET_UNKNOWN, .file = no_text, .checksum = no_text, .signature = no_text};
    const struct event_location *all = (void *)locations->locations->data;

    return id < locations->locations->len && all[id].id ? &all[id] : &none;
}

const struct event_module *locations_module(const struct locations *locations, uint32_t id)
{
    static const struct event_module none = {.name = no_text, no_text, no_text};
    const struct event_module *all = (void *)locations->modules->data;

    return id < locations->modules->len && all[id].id ? &all[id] : &none;
}

uint32_t locations_module_count(const struct locations *locations)
{
    return locations->modules->len;
}

enum lines_state locations_lines_state(const struct locations *locations, uint32_t module)
{
    g_autofree char *build = build_of(locations_module(locations, module));

    return GPOINTER_TO_UINT(g_hash_table_lookup(locations->states, build));
}

const char *source_base_name(const char *path)
{
    const char *name = path;

    for (const char *at = path; *at; at++)
        name = (*at == '/' || *at == '\\') && at[1] ? at + 1 : name;
    return name;
}
