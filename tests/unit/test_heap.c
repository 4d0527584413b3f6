#include "coreclr/heap_dump.h"
#include "heap/control_file.h"
#include "heap/dominators.h"
#include "heap/root_paths.h"
#include "support.h"

#define TYPES 4
#define MOST_OBJECTS 24

static void add(struct heap_graph *graph, uint64_t address, uint32_t type, const uint64_t *targets,
                uint32_t count)
{
    heap_graph_add_event(graph, &(struct event_object){address, address, type, count, targets});
}

static struct object_graph random_graph(GRand *random)
{
    struct heap_graph *graph = heap_graph_new();
    int count = g_rand_int_range(random, 0, MOST_OBJECTS);

    for (int i = 1; i <= count; i++) {
        uint64_t targets[3];

        for (size_t t = 0; t < G_N_ELEMENTS(targets); t++)
            targets[t] = UINT64_C(24) * (uint64_t)g_rand_int_range(random, 0, count + 2);
        add(graph, UINT64_C(24) * (uint64_t)i, (uint32_t)g_rand_int_range(random, 0, TYPES),
            targets, (uint32_t)g_rand_int_range(random, 0, 4));
        if (!g_rand_int_range(random, 0, 8))
            heap_graph_add_root(graph,
                                &(struct event_root){targets[0], i % ROOT_KIND_COUNT, "root"});
    }
    return object_graph_of(graph);
}

/* A bit for each node that can be reached from `node` without passing one of `seen`. */
static uint32_t reach(const struct object_graph *graph, uint32_t node, uint32_t seen)
{
    seen |= 1U << node;
    for (uint32_t at = first_target(graph, node); at < graph->nodes[node].references_end; at++)
        seen = seen >> graph->targets[at] & 1 ? seen : reach(graph, graph->targets[at], seen);
    return seen;
}

static uint64_t retained_by_removal(const struct object_graph *graph, uint32_t type)
{
    uint32_t freed = 0;
    uint64_t bytes = 0;

    for (uint32_t node = 0; node < graph->count; node++)
        freed |= graph->nodes[node].type == type
                     ? ~reach(graph, graph->count, 1U << node) | 1U << node
                     : 0;
    for (uint32_t node = 0; node < graph->count; node++)
        bytes += freed >> node & 1 ? graph->nodes[node].bytes : 0;
    return bytes;
}

Test(heap, retained_sizes_are_what_removing_an_object_frees)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);

    for (int round = 0; round < 3000; round++) {
        struct object_graph graph = random_graph(random);
        g_autofree struct root_path *paths = root_paths_of(&graph, TYPES);
        uint64_t retained[TYPES] = {0};

        cr_assert_eq(reach(&graph, graph.count, 0), (2U << graph.count) - 1);
        dominators_add_retained(&graph, retained, TYPES);
        for (uint32_t type = 0; type < TYPES; type++) {
            cr_assert_eq(retained[type], retained_by_removal(&graph, type));
            cr_assert(!retained[type] || paths[type].types[paths[type].length - 1] == type);
        }
        object_graph_clear(&graph);
    }
}

/* One long list, whose types go round in a loop. */
static struct root_path path_to_end(uint32_t length, uint32_t loop)
{
    struct heap_graph *list = heap_graph_new();

    for (uint32_t i = 0; i < length; i++)
        add(list, heap_graph_number(i), i + 1 < length ? i % loop : loop,
            &(uint64_t){heap_graph_number(i + 1)}, 1);

    struct object_graph graph = object_graph_of(list);
    g_autofree struct root_path *paths = root_paths_of(&graph, loop + 1);
    g_autofree uint64_t *retained = g_new0(uint64_t, loop + 1);

    dominators_add_retained(&graph, retained, loop + 1);
    cr_assert_eq(retained[0], UINT64_C(4) * length * (length + 1));
    object_graph_clear(&graph);
    return paths[loop];
}

Test(heap, a_long_list_needs_no_deep_stack_and_its_loop_shows_once)
{
    struct root_path path = path_to_end(300001, 2);

    cr_assert(path.length == 3 && path.types[0] == 0 && path.types[1] == 1 && path.types[2] == 2);
    path = path_to_end(1001, 100);
    cr_assert(path.length == MAX_PATH_TYPES + 2 && path.types[MAX_PATH_TYPES] == PATH_GAP);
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

static void count_reference(void *count, uint64_t address)
{
    (void)address;
    ++*(size_t *)count;
}

static void count_root(void *count, const struct event_root *root)
{
    *(size_t *)count += g_utf8_validate(root->name, -1, NULL);
}

Test(heap, random_events_give_no_more_than_their_bytes_hold)
{
    static const uint32_t ids[] = {0, 16, 17, 19, 38, 1000};
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    size_t all = 0;

    for (int round = 0; round < 5000; round++) {
        size_t size = (size_t)g_rand_int_range(random, 0, 200), count = 0;
        g_autofree uint8_t *bytes = g_malloc(size);

        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_boolean(random) ? (uint8_t)g_rand_int(random) : 0;
        coreclr_read_heap_event(
            &(struct program_event){.id = ids[round % G_N_ELEMENTS(ids)], cursor_over(bytes, size)},
            &(struct heap_sink){NULL, &count, NULL, count_reference, count_root});
        cr_assert_leq(count * 12, size);
        all += count;
    }
    cr_assert_gt(all, 1000);
}
