#include "heap/control_file.h"
#include "heap/dominators.h"
#include "heap/root_paths.h"
#include "support.h"

#include <allocbpf/units.h>

#define TYPES 4
#define MOST_OBJECTS 24

static void add(struct heap_graph *graph, uint64_t address, uint64_t bytes, uint32_t type,
                const uint64_t *targets, uint32_t count)
{
    heap_graph_add(graph, &(struct event){EVENT_SNAPSHOT_OBJECT,
                                          .object = {address, bytes, type, count, targets}});
}

/* Some of its references and roots lead to no object. */
static struct heap_graph *random_graph(GRand *random)
{
    struct heap_graph *graph = heap_graph_new(0);
    int count = g_rand_int_range(random, 0, MOST_OBJECTS);

    for (int i = 1; i <= count; i++) {
        uint64_t targets[3], address = UINT64_C(24) * (uint64_t)i;

        for (size_t t = 0; t < G_N_ELEMENTS(targets); t++)
            targets[t] = UINT64_C(24) * (uint64_t)g_rand_int_range(random, 0, count + 2);
        add(graph, address, address, (uint32_t)g_rand_int_range(random, 0, TYPES), targets,
            (uint32_t)g_rand_int_range(random, 0, 4));
        if (!g_rand_int_range(random, 0, 8))
            heap_graph_add(graph,
                           &(struct event){EVENT_SNAPSHOT_ROOT,
                                           .root = {targets[0], i % ROOT_KIND_COUNT, "root"}});
    }
    heap_graph_resolve(graph);
    return graph;
}

/* Adds a bit for each object that can be reached from that one without passing one of `seen`. */
static uint32_t reach(const struct heap_graph *graph, uint32_t object, uint32_t seen)
{
    g_assert_true(object < MOST_OBJECTS);
    if (seen >> object & 1)
        return seen;
    seen |= 1U << object;
    for (uint32_t at = first_reference(graph, object); at < first_reference(graph, object + 1);
         at++)
        seen = reach(graph, numbers_in(graph->targets)[at], seen);
    return seen;
}

static uint32_t reach_from_roots(const struct heap_graph *graph, uint32_t seen)
{
    for (guint i = 0; i < graph->roots->len; i++)
        seen =
            reach(graph, (uint32_t)g_array_index(graph->roots, struct graph_root, i).object, seen);
    return seen;
}

static uint64_t retained_by_removal(const struct heap_graph *graph, uint32_t type)
{
    uint32_t freed = 0;
    uint64_t bytes = 0;

    for (uint32_t object = 0; object < graph->ends->len; object++)
        freed |= class_of(graph, object)->type == type
                     ? ~reach_from_roots(graph, 1U << object) | 1U << object
                     : 0;
    for (uint32_t object = 0; object < graph->ends->len; object++)
        bytes += freed >> object & 1 ? class_of(graph, object)->bytes : 0;
    return bytes;
}

/* It uses up the graph, and takes over `steps`. */
static void add_retained(struct heap_graph *graph, uint32_t *steps, uint64_t *retained,
                         uint32_t type_count)
{
    struct dominator_tree tree = dominator_tree_of(graph, steps);
    g_autofree uint64_t *bytes = dominator_tree_bytes(&tree, graph->classes);
    g_autofree uint32_t *types = g_new(uint32_t, graph->classes->len + 1);

    for (guint i = 0; i < graph->classes->len; i++)
        types[i] = g_array_index(graph->classes, struct size_class, i).type;
    dominator_tree_add_retained(&tree, bytes, types, retained, type_count);
    dominator_tree_clear(&tree);
}

Test(heap, retained_sizes_are_what_removing_an_object_frees)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);

    for (int round = 0; round < 3000; round++) {
        g_autoptr(HeapGraph) graph = random_graph(random);
        g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct path_step));
        uint32_t *step_of = root_paths_find(graph, steps);
        uint64_t retained[TYPES] = {0}, expected[TYPES];

        cr_assert_eq(reach_from_roots(graph, 0), (1U << graph->ends->len) - 1);
        for (uint32_t object = 0; object < graph->ends->len; object++)
            cr_assert_eq(g_array_index(steps, struct path_step, step_of[object]).type,
                         class_of(graph, object)->type);
        for (uint32_t type = 0; type < TYPES; type++)
            expected[type] = retained_by_removal(graph, type);
        add_retained(graph, step_of, retained, TYPES);
        cr_assert_arr_eq(retained, expected, sizeof(expected));
    }
}

/* The types on the path to the end of one long list, whose types go round in a loop. */
static GArray *path_to_end(uint32_t length, uint32_t loop)
{
    g_autoptr(HeapGraph) list = heap_graph_new(0);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct path_step));
    g_autofree uint64_t *retained = g_new0(uint64_t, loop + 1);
    GArray *types = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t i = 0; i < length; i++)
        add(list, snapshot_address(i), 24, i + 1 < length ? i % loop : loop,
            &(uint64_t){snapshot_address(i + 1)}, 1);
    heap_graph_resolve(list);

    uint32_t *step_of = root_paths_find(list, steps);

    for (const struct path_step *step =
             &g_array_index(steps, struct path_step, step_of[length - 1]);
         step->before != NO_STEP; step = &g_array_index(steps, struct path_step, step->before))
        g_array_prepend_vals(types, &step->type, 1);
    add_retained(list, step_of, retained, loop + 1);
    cr_assert_eq(retained[0], UINT64_C(24) * length);
    return types;
}

Test(heap, a_long_list_needs_no_deep_stack_and_its_loop_shows_once)
{
    g_autoptr(GArray) of_two = path_to_end(300001, 2), of_many = path_to_end(1001, 100);

    cr_assert_eq(of_two->len, 3);
    cr_assert_arr_eq(of_two->data, ((uint32_t[]){0, 1, 2}), 3 * sizeof(uint32_t));
    cr_assert_eq(of_many->len, MAX_PATH_TYPES + 2);
    cr_assert_eq(numbers_in(of_many)[MAX_PATH_TYPES], PATH_GAP);
}

Test(heap, what_only_a_stack_holds_takes_nothing_from_a_field)
{
    g_autoptr(HeapGraph) graph = heap_graph_new(0);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct path_step));
    uint64_t shared = snapshot_address(2), retained[3] = {0};

    for (uint32_t i = 0; i < 3; i++)
        add(graph, snapshot_address(i), 24, i, &shared, 1);
    heap_graph_add(graph, &(struct event){EVENT_SNAPSHOT_ROOT,
                                          .root = {snapshot_address(0), ROOT_STATIC, "field"}});
    heap_graph_add(graph, &(struct event){EVENT_SNAPSHOT_ROOT,
                                          .root = {snapshot_address(1), ROOT_PASSING, "stack"}});
    heap_graph_resolve(graph);
    add_retained(graph, root_paths_find(graph, steps), retained, 3);
    cr_assert_arr_eq(retained, ((uint64_t[]){48, 24, 24}), sizeof(retained));
}

Test(heap, a_graph_past_its_room_keeps_only_its_counts)
{
    g_autoptr(HeapGraph) graph = heap_graph_new(MIB);

    for (uint32_t i = 0; i < MIB; i++)
        add(graph, snapshot_address(i), 24, 1, NULL, 0);
    heap_graph_resolve(graph);
    cr_assert(graph->is_too_big && !graph->ends->len);
    cr_assert_eq(g_array_index(graph->classes, struct size_class, 0).count, MIB);
}

Test(heap, the_control_file_holds_one_number)
{
    const struct {
        const char *text;
        size_t size;
        int64_t counter;
    } cases[] = {
        {"3", 1, 3},
        {" -1 \r\n", 6, -1},
        {"\xef\xbb\xbf+2\n", 6, 2},
        {"\xfe\xff\0\x34", 4, 4},
        {"", 0, 9},
        {"1 2", 3, 9},
        {"1\0", 2, 9},
        {"99999999999999999999", 20, 9},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t counter = 9;

        cr_assert_eq(control_text_parse(cases[i].text, cases[i].size, &counter),
                     cases[i].counter != 9);
        cr_assert_eq(counter, cases[i].counter);
    }
}
