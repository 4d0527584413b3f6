/* For those who consume events: remembers what each stack id stands for. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

struct stack_node {
    uint32_t caller, method, location;
};

struct stack_tree {
    GArray *nodes; /* struct stack_node, by id */
};

/* The caller owns the result. */
static inline struct stack_tree *stack_tree_new(void)
{
    struct stack_tree *tree = g_new0(struct stack_tree, 1);

    tree->nodes = g_array_new(false, true, sizeof(struct stack_node));
    return tree;
}

static inline void stack_tree_free(struct stack_tree *tree)
{
    if (!tree)
        return;
    g_array_unref(tree->nodes);
    g_free(tree);
}

static inline void stack_tree_add(struct stack_tree *tree, const struct event_stack *stack)
{
    g_array_set_size(tree->nodes, MAX(tree->nodes->len, stack->id + 1));
    g_array_index(tree->nodes, struct stack_node, stack->id) =
        (struct stack_node){stack->caller, stack->method, stack->location};
}

/* One more than the highest id. */
static inline uint32_t stack_tree_size(const struct stack_tree *tree)
{
    return tree->nodes->len;
}

/* All zeros for STACK_EMPTY. */
static inline struct stack_node stack_tree_node(const struct stack_tree *tree, uint32_t stack)
{
    return stack < tree->nodes->len ? g_array_index(tree->nodes, struct stack_node, stack)
                                    : (struct stack_node){0};
}

/* Stores the stack's methods, innermost first, and returns how many. */
static inline size_t stack_tree_methods(const struct stack_tree *tree, uint32_t stack,
                                        uint32_t methods[static MAX_STACK_DEPTH])
{
    size_t depth = 0;

    while (stack != STACK_EMPTY && depth < MAX_STACK_DEPTH) {
        struct stack_node node = stack_tree_node(tree, stack);

        methods[depth++] = node.method;
        stack = node.caller;
    }
    return depth;
}
