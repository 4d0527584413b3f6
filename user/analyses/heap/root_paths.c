#include "root_paths.h"

#include "rows.h"

#define MAX_LOOP_TYPES 4
#define MAX_STEPS 200000

struct move {
    uint32_t from, type, field;
    uint32_t to;
};

struct search {
    const struct heap_graph *graph;
    GArray *steps;
    GHashTable *of_roots; /* a name -> its step, from 1 */
    GHashTable *moves;    /* a set of struct move */
    GArray *roots;        /* those that count */
    uint32_t *of_objects, *order;
    uint32_t found, expanded; /* of `order` */
    uint32_t lasting;         /* of those: a root that is not passing leads to them */
};

static guint hash_move(const void *pointer)
{
    const struct move *move = pointer;

    return (move->from * 0x9e3779b1U + move->type) * 0x85ebca6bU + move->field;
}

static gboolean moves_equal(const void *left, const void *right)
{
    return !memcmp(left, right, offsetof(struct move, to));
}

static struct path_step *step_at(const struct search *search, uint32_t step)
{
    return &g_array_index(search->steps, struct path_step, step);
}

static uint32_t add_step(struct search *search, struct path_step step)
{
    return g_array_append_val(search->steps, step)->len - 1;
}

static uint32_t step_of_root(struct search *search, const char *name)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(search->of_roots, name));

    if (!known) {
        known = add_step(search, (struct path_step){NO_STEP, .name = name}) + 1;
        g_hash_table_insert(search->of_roots, (char *)name, GUINT_TO_POINTER(known));
    }
    return known - 1;
}

/* If `type` would complete a second round of a loop, the path as it was after the first. */
static uint32_t without_loop(const struct search *search, uint32_t step, uint32_t type)
{
    uint32_t types[2 * MAX_LOOP_TYPES] = {type}, ends[2 * MAX_LOOP_TYPES] = {0};
    size_t count = 1;

    for (; count < G_N_ELEMENTS(types) && step_at(search, step)->length; count++) {
        ends[count] = step;
        types[count] = step_at(search, step)->type;
        step = step_at(search, step)->before;
    }
    for (size_t loop = 1; 2 * loop <= count; loop++) {
        if (!memcmp(types, types + loop, loop * sizeof(*types)))
            return ends[loop];
    }
    return NO_STEP;
}

static uint32_t follow(struct search *search, struct move move);

/* Past either limit, all that follows is one gap. */
static uint32_t extend(struct search *search, struct move move)
{
    const GPtrArray *names = search->graph->field_names;
    const char *field = move.field < names->len ? names->pdata[move.field] : NULL;
    struct path_step last = *step_at(search, move.from);
    bool is_full = last.length >= MAX_PATH_TYPES || search->steps->len >= MAX_STEPS;

    if (last.length && step_at(search, last.before)->type == PATH_GAP)
        return follow(search, (struct move){last.before, move.type});
    if (is_full && last.length && move.type != PATH_GAP && last.type != PATH_GAP)
        return follow(search,
                      (struct move){follow(search, (struct move){move.from, PATH_GAP}), move.type});
    return add_step(search, (struct path_step){move.from, move.type, last.length + 1,
                                               .name = field ? field : ""});
}

static uint32_t follow(struct search *search, struct move move)
{
    const struct move *known = g_hash_table_lookup(search->moves, &move);

    if (known)
        return known->to;
    move.to = without_loop(search, move.from, move.type);
    move.to = move.to == NO_STEP ? extend(search, move) : move.to;
    g_hash_table_add(search->moves, g_memdup2(&move, sizeof(move)));
    return move.to;
}

static void reach(struct search *search, uint32_t object, uint32_t from, uint32_t field)
{
    if (search->of_objects[object] != NO_STEP)
        return;

    uint32_t step =
        follow(search, (struct move){from, class_of(search->graph, object)->type, field});

    search->of_objects[object] = step;
    search->order[search->found++] = object;
    step_at(search, step)->objects++;
}

static void spread(struct search *search)
{
    const struct heap_graph *graph = search->graph;

    for (; search->expanded < search->found; search->expanded++) {
        uint32_t object = search->order[search->expanded];

        for (uint32_t at = first_reference(graph, object); at < first_reference(graph, object + 1);
             at++)
            reach(search, numbers_in(graph->targets)[at], search->of_objects[object],
                  g_array_index(graph->fields, uint16_t, at));
    }
}

static void add_root(struct search *search, const struct graph_root *root)
{
    g_array_append_vals(search->roots, root, 1);
    if (search->of_objects[root->object] == NO_STEP)
        reach(search, (uint32_t)root->object, step_of_root(search, root->name), 0);
}

static void add_known_roots(struct search *search)
{
    for (unsigned kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        search->lasting = search->found;
        FOR_EACH_ROW (const struct graph_root, root, search->graph->roots)
            if (root->kind == kind &&
                (kind != ROOT_PASSING || search->of_objects[root->object] == NO_STEP))
                add_root(search, root);
        spread(search);
    }
}

/* Those that nothing refers to come first. The rest hang on cycles. */
static void add_other_roots(struct search *search)
{
    const struct heap_graph *graph = search->graph;
    uint32_t count = graph->ends->len;

    if (search->found == count)
        return;

    g_autofree bool *is_target = g_new0(bool, count);

    for (uint32_t at = 0; at < graph->targets->len; at++)
        is_target[numbers_in(graph->targets)[at]] = true;
    for (int round = 0; round < 2; round++) {
        for (uint32_t object = 0; object < count; object++) {
            if (search->of_objects[object] == NO_STEP && (round || !is_target[object]))
                add_root(search, &(struct graph_root){object, ROOT_PASSING, NAME_OTHER_ROOT});
            spread(search);
        }
    }
}

/* An old copy of an array that a stack still points to must not share what a field holds. */
static void cut_passing_references(const struct search *search)
{
    const struct heap_graph *graph = search->graph;
    uint32_t *targets = numbers_in(graph->targets);
    g_autofree bool *is_passing = g_new0(bool, search->found + 1);

    for (uint32_t i = search->lasting; i < search->found; i++)
        is_passing[search->order[i]] = true;
    for (uint32_t i = search->lasting; i < search->found; i++) {
        uint32_t object = search->order[i];

        for (uint32_t at = first_reference(graph, object); at < first_reference(graph, object + 1);
             at++)
            targets[at] = is_passing[targets[at]] ? targets[at] : object;
    }
}

uint32_t *root_paths_find(struct heap_graph *graph, GArray *steps)
{
    size_t bytes = sizeof(uint32_t) * (graph->ends->len + 1);
    g_autoptr(GHashTable) of_roots = g_hash_table_new(NULL, NULL),
                          moves = g_hash_table_new_full(hash_move, moves_equal, g_free, NULL);
    g_autofree uint32_t *order = g_malloc(bytes);
    struct search search = {
        graph, steps, of_roots, moves, ROWS_OF(graph_root), memset(g_malloc(bytes), 0xff, bytes),
        order};

    add_known_roots(&search);
    add_other_roots(&search);
    cut_passing_references(&search);
    g_array_unref(graph->roots);
    graph->roots = search.roots;
    return search.of_objects;
}
