#include "id_map.h"

#include "catalog.h"

struct id_map {
    struct catalog *catalog;
    struct stack_tree *stacks;
    GHashTable *definitions[ID_KIND_COUNT]; /* the id that comes in -> its event. Not of stacks */
    GArray *ids[ID_KIND_COUNT];             /* by the same; 0 until it is needed */
};

struct id_map *id_map_new(struct event_sink next)
{
    struct id_map map = {catalog_new(next), stack_tree_new()};

    for (int kind = 0; kind < ID_KIND_COUNT; kind++) {
        map.definitions[kind] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        map.ids[kind] = g_array_new(false, true, sizeof(uint32_t));
    }
    return g_memdup2(&map, sizeof(map));
}

void id_map_free(struct id_map *map)
{
    for (int kind = 0; kind < ID_KIND_COUNT; kind++) {
        g_hash_table_unref(map->definitions[kind]);
        g_array_unref(map->ids[kind]);
    }
    stack_tree_free(map->stacks);
    catalog_free(map->catalog);
    g_free(map);
}

void id_map_restart(struct id_map *map, struct event_sink next)
{
    catalog_free(map->catalog);
    map->catalog = catalog_new(next);
    for (int kind = 0; kind < ID_KIND_COUNT; kind++)
        g_array_set_size(map->ids[kind], 0);
}

const struct stack_tree *id_map_stacks(const struct id_map *map)
{
    return map->stacks;
}

static uint32_t *new_id(const struct id_map *map, enum id_kind kind, uint32_t id)
{
    if (id >= map->ids[kind]->len)
        g_array_set_size(map->ids[kind], id + 1);
    return &g_array_index(map->ids[kind], uint32_t, id);
}

static const struct event *definition_of(const struct id_map *map, enum id_kind kind, uint32_t id)
{
    return g_hash_table_lookup(map->definitions[kind], GUINT_TO_POINTER(id));
}

static uint32_t map_text(const struct id_map *map, enum id_kind kind, uint32_t id)
{
    if (!id || *new_id(map, kind, id))
        return *new_id(map, kind, id);

    const struct event *known = definition_of(map, kind, id);
    struct catalog *catalog = map->catalog;

    return *new_id(map, kind, id) =
               !known              ? catalog_reserve(catalog, kind)
               : kind == ID_MODULE ? catalog_module(catalog, &known->module)
               : kind == ID_LABELS
                   ? catalog_labels(catalog, &known->label_set)
                   : catalog_intern_as(catalog, kind, known->name.text, known->name.form);
}

static uint32_t map_location(const struct id_map *map, uint32_t id)
{
    const struct event *known = definition_of(map, ID_LOCATION, id);

    if (!known || *new_id(map, ID_LOCATION, id))
        return known ? *new_id(map, ID_LOCATION, id) : 0;

    struct event_location location = known->location;

    location.module = map_text(map, ID_MODULE, location.module);
    return *new_id(map, ID_LOCATION, id) = catalog_location(map->catalog, &location);
}

static uint32_t map_stack(const struct id_map *map, uint32_t id)
{
    uint32_t unmapped[MAX_STACK_DEPTH];
    size_t depth = 0;

    for (; id && !*new_id(map, ID_STACK, id) && depth < MAX_STACK_DEPTH;
         id = stack_tree_node(map->stacks, id).caller)
        unmapped[depth++] = id;
    for (id = *new_id(map, ID_STACK, id); depth--;) {
        struct stack_node node = stack_tree_node(map->stacks, unmapped[depth]);

        id = catalog_stack_at(map->catalog, id, map_text(map, ID_METHOD, node.method),
                              map_location(map, node.location));
        *new_id(map, ID_STACK, unmapped[depth]) = id;
    }
    return id;
}

/* A copy with its texts behind it, in one block. */
static struct event *copy_of(struct event event, enum id_kind kind)
{
    const char **places[ID_KIND_COUNT][LABEL_COUNT + 1] = {
        [ID_TYPE] = {&event.name.text},
        [ID_METHOD] = {&event.name.text},
        [ID_MODULE] = {&event.module.name, &event.module.build_id, &event.module.pdb_id},
        [ID_LOCATION] = {&event.location.file, &event.location.checksum, &event.location.signature},
    };
    size_t size = sizeof(event);

    for (int label = 0; label < LABEL_COUNT; label++)
        places[ID_LABELS][label] = &event.label_set.values[label];
    for (const char ***place = places[kind]; *place; place++)
        size += strlen(**place) + 1;

    struct event *copy = g_malloc(size);
    char *end = (char *)(copy + 1);

    for (const char ***place = places[kind]; *place; place++) {
        const char *text = **place;

        **place = end;
        end = stpcpy(end, text) + 1;
    }
    *copy = event;
    return copy;
}

static void define(struct id_map *map, struct any_id id, const struct event *event)
{
    uint32_t *known = new_id(map, id.kind, id.id);

    if (id.kind == ID_LABELS) /* those with a trace are defined anew */
        *known = 0;
    else if (*known && (id.kind == ID_TYPE || id.kind == ID_METHOD)) /* it comes after its use */
        catalog_name(map->catalog, id.kind, *known, event->name.text);
    g_hash_table_insert(map->definitions[id.kind], GUINT_TO_POINTER(id.id),
                        copy_of(*event, id.kind));
}

static void forget(struct id_map *map, struct any_id id)
{
    *new_id(map, id.kind, id.id) = 0;
    g_hash_table_remove(map->definitions[id.kind], GUINT_TO_POINTER(id.id));
}

static void pass_on(const struct id_map *map, struct event event)
{
    struct event_site site = event_site(&event);

    site.type = map_text(map, ID_TYPE, site.type);
    site.stack = map_stack(map, site.stack);
    event_set_site(&event, site);
    event.labels = map_text(map, ID_LABELS, event.labels);
    if (event.kind == EVENT_CALL)
        event.call.caller = map_stack(map, event.call.caller);
    event_emit(catalog_sink(map->catalog), &event);
}

static void consume(void *consumer, const struct event *event)
{
    struct id_map *map = consumer;
    struct any_id id = event_defined_id(event);

    if (id.kind == ID_STACK)
        stack_tree_add(map->stacks, &event->stack);
    else if (id.kind != ID_KIND_COUNT)
        define(map, id, event);
    else if (event->kind == EVENT_ID_END)
        forget(map, event->ended);
    else
        pass_on(map, *event);
}

struct event_sink id_map_sink(struct id_map *map)
{
    return (struct event_sink){consume, map};
}
