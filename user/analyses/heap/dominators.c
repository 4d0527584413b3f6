/* Lengauer and Tarjan's algorithm, without recursion, since a heap can be one long list. Nodes go
 * by their depth-first numbers, in which the top is 0. */
#include "dominators.h"

#include "saturate.h"

#define NONE UINT32_MAX

struct tree {
    uint32_t count;
    uint32_t *objects; /* by number */
    uint32_t *parents; /* in the search, and then in the tree of dominators */
    uint32_t *sources_end, *sources;
};

struct forest {
    uint32_t *ancestors, *labels, *semis, *stack;
};

static uint32_t *new_numbers(uint32_t count, int byte)
{
    return memset(g_new(uint32_t, count + 1), byte, sizeof(uint32_t) * (count + 1));
}

/* Returns each object's number. */
static uint32_t *search(const struct object_graph *graph, struct tree *tree)
{
    uint32_t *numbers = new_numbers(tree->count, 0xff), found = 1;
    g_autofree uint32_t *next = new_numbers(tree->count, 0);

    tree->objects[0] = graph->count;
    tree->parents[0] = NONE;
    numbers[graph->count] = 0;
    next[0] = first_target(graph, graph->count);
    for (uint32_t at = 0; at != NONE;) {
        if (next[at] == graph->nodes[tree->objects[at]].references_end) {
            at = tree->parents[at];
            continue;
        }

        uint32_t target = graph->targets[next[at]++];

        if (numbers[target] != NONE)
            continue;
        numbers[target] = found;
        tree->objects[found] = target;
        tree->parents[found] = at;
        next[found] = first_target(graph, target);
        at = found++;
    }
    return numbers;
}

static void find_sources(const struct object_graph *graph, struct tree *tree)
{
    g_autofree uint32_t *numbers = search(graph, tree);
    uint32_t references = graph->nodes[graph->count].references_end, sum = 0;

    tree->sources_end = new_numbers(tree->count, 0);
    tree->sources = new_numbers(references, 0);
    for (uint32_t at = 0; at < references; at++)
        tree->sources_end[numbers[graph->targets[at]]]++;
    for (uint32_t node = 0; node < tree->count; node++) {
        uint32_t own = tree->sources_end[node];

        tree->sources_end[node] = sum; /* their start, until they are filled in */
        sum += own;
    }
    for (uint32_t object = 0, at = 0; object <= graph->count; object++) {
        for (; at < graph->nodes[object].references_end; at++)
            tree->sources[tree->sources_end[numbers[graph->targets[at]]]++] = numbers[object];
    }
}

/* The node with the least semidominator on the way up from `node`, which this shortens. */
static uint32_t evaluate(const struct forest *forest, uint32_t node)
{
    uint32_t *ancestors = forest->ancestors, *labels = forest->labels, depth = 0;

    for (uint32_t at = node; ancestors[at] != NONE && ancestors[ancestors[at]] != NONE;
         at = ancestors[at])
        forest->stack[depth++] = at;
    while (depth--) {
        uint32_t at = forest->stack[depth], above = ancestors[at];

        if (forest->semis[labels[above]] < forest->semis[labels[at]])
            labels[at] = labels[above];
        ancestors[at] = ancestors[above];
    }
    return labels[node];
}

static void find_dominators(struct tree *tree)
{
    g_autofree uint32_t *ancestors = new_numbers(tree->count, 0xff),
                        *labels = new_numbers(tree->count, 0);
    g_autofree uint32_t *semis = new_numbers(tree->count, 0), *stack = g_new(uint32_t, tree->count);
    g_autofree uint32_t *buckets = new_numbers(tree->count, 0xff);
    const struct forest forest = {ancestors, labels, semis, stack};
    uint32_t *links = tree->parents; /* a node's parent, its next in a bucket, and its dominator */

    for (uint32_t node = 0; node < tree->count; node++)
        labels[node] = semis[node] = node;
    for (uint32_t node = tree->count - 1; node > 0; node--) {
        uint32_t parent = links[node];

        for (uint32_t at = tree->sources_end[node - 1]; at < tree->sources_end[node]; at++) {
            uint32_t semi = semis[evaluate(&forest, tree->sources[at])];

            semis[node] = MIN(semis[node], semi);
        }
        links[node] = buckets[semis[node]];
        buckets[semis[node]] = node;
        ancestors[node] = parent;
        while (buckets[parent] != NONE) {
            uint32_t waiting = buckets[parent], least = evaluate(&forest, waiting);

            buckets[parent] = links[waiting];
            links[waiting] = semis[least] < semis[waiting] ? least : parent;
        }
    }
    for (uint32_t node = 1; node < tree->count; node++)
        links[node] = links[node] == semis[node] ? links[node] : links[links[node]];
}

/* Orders the nodes so that each is followed by all that it dominates: `sizes` in all. */
static uint32_t *in_preorder(const struct tree *tree, const uint32_t *sizes)
{
    uint32_t *order = new_numbers(tree->count, 0);
    g_autofree uint32_t *next = new_numbers(tree->count, 0);

    next[0] = 1;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t place = next[tree->parents[node]];

        next[tree->parents[node]] += sizes[node];
        next[node] = place + 1;
        order[place] = node;
    }
    return order;
}

static void add_up(const struct object_graph *graph, const struct tree *tree, uint64_t *retained,
                   uint32_t type_count)
{
    g_autofree uint64_t *bytes = g_new0(uint64_t, tree->count);
    g_autofree uint32_t *sizes = new_numbers(tree->count, 0),
                        *counted_to = new_numbers(type_count, 0);

    for (uint32_t node = tree->count - 1; node > 0; node--) {
        saturating_add(&bytes[node], graph->nodes[tree->objects[node]].bytes);
        saturating_add(&bytes[tree->parents[node]], bytes[node]);
        sizes[tree->parents[node]] += ++sizes[node];
    }

    g_autofree uint32_t *order = in_preorder(tree, sizes);

    for (uint32_t place = 1; place < tree->count; place++) {
        uint32_t node = order[place], type = graph->nodes[tree->objects[node]].type;

        if (place < counted_to[type])
            continue;
        counted_to[type] = place + sizes[node];
        saturating_add(&retained[type], bytes[node]);
    }
}

void dominators_add_retained(const struct object_graph *graph, uint64_t *retained,
                             uint32_t type_count)
{
    struct tree tree = {graph->count + 1, new_numbers(graph->count, 0),
                        new_numbers(graph->count, 0)};

    find_sources(graph, &tree);
    find_dominators(&tree);
    g_free(tree.sources);
    g_free(tree.sources_end);
    add_up(graph, &tree, retained, type_count);
    g_free(tree.parents);
    g_free(tree.objects);
}
