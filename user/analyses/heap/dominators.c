/* Lengauer and Tarjan's algorithm, without recursion, since a heap can be one long list. Nodes go
 * by their depth-first numbers. */
#include "dominators.h"

#include "rows.h"

#define NONE UINT32_MAX

/* The references to each node from later ones. Those from earlier ones only lower its `semis`. */
struct sources {
    uint32_t *semis, *ends, *nodes;
};

struct forest {
    uint32_t *ancestors, *labels, *semis, *stack;
};

static uint32_t *new_numbers(uint32_t count, int byte)
{
    return memset(g_new(uint32_t, count + 1), byte, sizeof(uint32_t) * (count + 1));
}

/* Sets each node's parent in the search, and returns each object's node. */
static uint32_t *search(const struct heap_graph *graph, uint32_t *parents)
{
    uint32_t count = graph->ends->len, *nodes = new_numbers(count, 0), found = 1;
    g_autofree uint32_t *next = new_numbers(count, 0), *objects = new_numbers(count, 0);

    parents[0] = NONE;
    for (uint32_t at = 0; at != NONE;) {
        if (next[at] == (at ? first_reference(graph, objects[at] + 1) : graph->roots->len)) {
            at = parents[at];
            continue;
        }

        uint32_t target =
            at ? numbers_in(graph->targets)[next[at]++]
               : (uint32_t)g_array_index(graph->roots, struct graph_root, next[at]++).object;

        if (nodes[target])
            continue;
        nodes[target] = found;
        objects[found] = target;
        parents[found] = at;
        next[found] = first_reference(graph, target);
        at = found++;
    }
    return nodes;
}

/* Takes over `values`, which go by object. */
static uint32_t *by_node(uint32_t *values, const uint32_t *nodes, uint32_t count)
{
    uint32_t *sorted = new_numbers(count, 0);

    for (uint32_t object = 0; object < count; object++)
        sorted[nodes[object]] = values[object];
    g_free(values);
    return sorted;
}

/* The first time it counts them, and the second it fills them in. */
static void add_sources(const struct heap_graph *graph, const uint32_t *nodes,
                        const struct sources *sources)
{
    for (uint32_t object = 0, at = 0; object < graph->ends->len; object++) {
        for (; at < first_reference(graph, object + 1); at++) {
            uint32_t from = nodes[object], to = nodes[numbers_in(graph->targets)[at]];

            if (from <= to)
                sources->semis[to] = MIN(sources->semis[to], from);
            else if (sources->nodes)
                sources->nodes[sources->ends[to]++] = from;
            else
                sources->ends[to]++;
        }
    }
}

static struct sources sources_of(const struct heap_graph *graph, const uint32_t *nodes)
{
    uint32_t count = graph->ends->len, sum = 0;
    struct sources sources = {new_numbers(count, 0xff), new_numbers(count, 0)};

    sources.semis[0] = 0;
    FOR_EACH_ROW (const struct graph_root, root, graph->roots)
        sources.semis[nodes[root->object]] = 0;
    add_sources(graph, nodes, &sources);
    for (uint32_t node = 0; node <= count; node++) {
        uint32_t own = sources.ends[node];

        sources.ends[node] = sum; /* their start, until they are filled in */
        sum += own;
    }
    sources.nodes = g_new(uint32_t, sum + 1);
    add_sources(graph, nodes, &sources);
    return sources;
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

static void find_dominators(struct dominator_tree *tree, const struct sources *sources)
{
    g_autofree uint32_t *ancestors = new_numbers(tree->count, 0xff),
                        *labels = new_numbers(tree->count, 0);
    g_autofree uint32_t *buckets = new_numbers(tree->count, 0xff),
                        *stack = g_new(uint32_t, tree->count);
    uint32_t *semis = sources->semis;
    const struct forest forest = {ancestors, labels, semis, stack};
    uint32_t *links = tree->parents; /* a node's parent, its next in a bucket, and its dominator */

    for (uint32_t node = 0; node < tree->count; node++)
        labels[node] = node;
    for (uint32_t node = tree->count - 1; node > 0; node--) {
        uint32_t parent = links[node];

        for (uint32_t at = sources->ends[node - 1]; at < sources->ends[node]; at++) {
            uint32_t semi = semis[evaluate(&forest, sources->nodes[at])];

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

struct dominator_tree dominator_tree_of(struct heap_graph *graph, uint32_t *steps)
{
    uint32_t count = graph->ends->len;
    struct dominator_tree tree = {count + 1, new_numbers(count, 0)};

    g_free(g_array_steal(graph->fields, NULL));

    uint32_t *nodes = search(graph, tree.parents);

    tree.classes = by_node(g_array_steal(graph->object_classes, NULL), nodes, count);
    tree.steps = by_node(steps, nodes, count);
    FOR_EACH_ROW (struct graph_note, note, graph->notes)
        note->object = nodes[note->object];

    struct sources sources = sources_of(graph, nodes);

    g_free(nodes);
    g_free(g_array_steal(graph->ends, NULL));
    g_free(g_array_steal(graph->targets, NULL));
    find_dominators(&tree, &sources);
    g_free(sources.semis);
    g_free(sources.ends);
    g_free(sources.nodes);
    return tree;
}

void dominator_tree_clear(struct dominator_tree *tree)
{
    g_free(tree->parents);
    g_free(tree->classes);
    g_free(tree->steps);
}

uint64_t *dominator_tree_bytes(const struct dominator_tree *tree, const GArray *classes)
{
    uint64_t *bytes = g_new0(uint64_t, tree->count);

    for (uint32_t node = tree->count - 1; node > 0; node--) {
        saturating_add(&bytes[node],
                       g_array_index(classes, struct size_class, tree->classes[node]).bytes);
        saturating_add(&bytes[tree->parents[node]], bytes[node]);
    }
    return bytes;
}

void dominator_tree_add_retained(const struct dominator_tree *tree, const uint64_t *bytes,
                                 const uint32_t *groups, uint64_t *retained, uint32_t group_count)
{
    g_autofree uint32_t *children = new_numbers(tree->count, 0),
                        *siblings = new_numbers(tree->count, 0);
    g_autofree uint32_t *above = new_numbers(group_count, 0); /* on the way to the node */

    for (uint32_t node = 1; node < tree->count; node++) {
        siblings[node] = children[tree->parents[node]];
        children[tree->parents[node]] = node;
    }
    for (uint32_t at = 0; at || children[0];) {
        uint32_t child = children[at];

        if (!child) {
            above[groups[tree->classes[at]]]--;
            at = tree->parents[at];
            continue;
        }
        children[at] = siblings[child];
        at = child;
        if (!above[groups[tree->classes[at]]]++)
            saturating_add(&retained[groups[tree->classes[at]]], bytes[at]);
    }
}
