#include "tree_search.h"

#define MAX_STEPS 20000

/* Of an instruction to the map's row. A later one is more likely to be meant. */
enum nearness {
    ELSEWHERE,
    UNDER_STATEMENT,
    UNDER_SPAN, /* in a method that the span has inlined */
    IN_SPAN,
    JUST_BEFORE,
};

struct search {
    const struct inline_node *nodes;
    struct method *const *methods;
    uint32_t count;
    uint32_t row_node; /* the map's, whose span may hold small methods that have no rows */
    struct il_span span;
};

/* .NET 10 records no offset that makes sense. A method's calls are inlined in their order. */
static uint32_t call_offset_of(const struct search *search, uint32_t node)
{
    const struct inline_node *own = &search->nodes[node];
    struct method *parent = search->methods[own->parent];
    const struct il_body *body = method_body(parent);
    const struct goal goals[] = {{.callee = search->methods[node]}, {.is_any_delegate = true}};
    uint32_t earlier = 0, offset = own->call_offset;

    for (uint32_t i = 0; i < node; i++)
        earlier += search->nodes[i].parent == own->parent && search->methods[i] == goals[0].callee;
    for (size_t g = 0; g < G_N_ELEMENTS(goals) && offset == NO_IL; g++) {
        for (uint32_t i = 0, seen = 0; i < body->count && seen <= earlier; i++) {
            if (!goal_is_met(goals[g], parent, &body->instructions[i], NULL))
                continue;
            offset = body->instructions[i].offset;
            seen++;
        }
    }
    return offset;
}

/* Returns false if the node is cut off from the root, as some are on .NET 8. */
static bool chain_to(const struct search *search, uint32_t node, uint32_t offset,
                     struct chain *chain)
{
    unsigned length = 1;

    for (uint32_t at = node; at; at = search->nodes[at].parent, length++) {
        if (search->nodes[at].parent >= at || !search->methods[at] || length == MAX_CHAIN_LINKS)
            return false;
    }
    *chain = (struct chain){length};
    for (; length--; node = search->nodes[node].parent) {
        chain->links[length] = (struct link){search->methods[node], offset};
        offset = node ? call_offset_of(search, node) : 0;
    }
    return true;
}

static enum nearness nearness_of(const struct search *search, uint32_t node,
                                 const struct chain *chain)
{
    unsigned link = chain->length - 1;
    bool is_own = node == search->row_node;

    for (; node && node != search->row_node; node = search->nodes[node].parent)
        link--;

    uint32_t offset = chain->links[link].offset;

    if (node != search->row_node)
        return ELSEWHERE;
    if (is_own && chain->reason && il_span_follows(search->span, offset))
        return JUST_BEFORE;
    if (il_span_has(search->span, offset))
        return is_own ? IN_SPAN : UNDER_SPAN;
    return il_span_has(il_span_of_statement(search->span), offset) ? UNDER_STATEMENT : ELSEWHERE;
}

static bool was_inlined(const struct search *search, uint32_t node, uint32_t offset,
                        const struct method *callee)
{
    for (uint32_t i = node + 1; callee && i < search->count; i++) {
        if (search->nodes[i].parent == node && search->methods[i] == callee &&
            search->nodes[i].call_offset == offset)
            return true;
    }
    return false;
}

/* The instructions that meet the goal, and are nearest to the row. */
struct hits {
    unsigned count;
    enum nearness nearness;
    struct chain first;
    bool is_broken; /* one is in a node that is cut off */
};

static void add_hits(const struct search *search, uint32_t node, struct goal goal,
                     struct hits *hits, int *steps_left)
{
    struct method *method = search->methods[node];
    const struct il_body *body = method_body(method);
    struct chain chain;

    for (uint32_t i = 0; i < body->count && (*steps_left)-- > 0; i++) {
        const struct il_instruction *instruction = &body->instructions[i];

        if (!goal_is_met(goal, method, instruction, NULL) ||
            was_inlined(search, node, instruction->offset, goal.callee))
            continue;
        *steps_left -= (int)search->count;
        if (!chain_to(search, node, instruction->offset, &chain)) {
            hits->is_broken = true;
            continue;
        }
        chain.reason = goal_reason(goal, method, instruction);

        enum nearness nearness = nearness_of(search, node, &chain);

        if (!hits->count || nearness > hits->nearness)
            *hits = (struct hits){0, nearness, chain, hits->is_broken};
        hits->count += nearness == hits->nearness;
    }
}

static struct hits hits_of(const struct search *search, struct goal goal)
{
    struct hits hits = {0};
    int steps_left = MAX_STEPS;

    add_hits(search, search->row_node, goal, &hits, &steps_left);
    for (uint32_t node = 0; node < search->count && hits.nearness < IN_SPAN; node++) {
        if (search->methods[node] && node != search->row_node)
            add_hits(search, node, goal, &hits, &steps_left);
    }
    hits.is_broken |= steps_left < 0;
    return hits;
}

bool tree_search(const struct inline_tree *tree, struct method *const *methods,
                 uint32_t native_offset, struct goal goal, struct chain *chain)
{
    struct search search = {(const void *)tree->nodes->data, methods, tree->nodes->len};

    search.span = il_span_at(tree->rows, native_offset, &search.row_node);
    if (search.row_node >= search.count || !methods[0] || !methods[search.row_node] ||
        !search.span.end)
        return false;
    if (!goal.type && !goal.callee)
        return chain_to(&search, search.row_node, search.span.start, chain);

    struct hits hits = hits_of(&search, goal);

    if (!hits.count && !hits.is_broken && goal.callee)
        hits = hits_of(&search, (struct goal){.is_any_delegate = true});
    *chain = hits.first;
    chain->is_inferred = hits.count > 1 && hits.nearness < IN_SPAN;
    return hits.nearness || (hits.count == 1 && !hits.is_broken);
}
