/* For those who consume events: remembers what each stack id stands for. */
#pragma once

#include <allocbpf/event.h>
#include <stddef.h>

struct stack_tree;

struct stack_node {
    uint32_t caller, method, location;
};

/* The caller owns the result. */
struct stack_tree *stack_tree_new(void);
void stack_tree_free(struct stack_tree *tree);

void stack_tree_add(struct stack_tree *tree, const struct event_stack *stack);

/* One more than the highest id. */
uint32_t stack_tree_size(const struct stack_tree *tree);

/* All zeros for STACK_EMPTY. */
struct stack_node stack_tree_node(const struct stack_tree *tree, uint32_t stack);

/* Stores the stack's methods, innermost first, and returns how many. */
size_t stack_tree_methods(const struct stack_tree *tree, uint32_t stack,
                          uint32_t methods[static MAX_STACK_DEPTH]);
