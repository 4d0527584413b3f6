/* Stacks as people read them: "Shop.Cart.Add in Cart.cs:42 [inlined]", innermost first. */
#pragma once

#include "name_table.h"

struct stack_style {
    size_t frames;      /* at most, but for those in which the stacks differ */
    bool folds;         /* library frames are left out even where there is room for them */
    const char *prefix; /* of a frame's line */
};

struct stack_texts {
    GPtrArray *lines; /* for each stack, its lines and then NULL */
    bool has_inferred;
};

/* The stacks are listed together, so no two that differ look alike. The caller owns the result. */
struct stack_texts *stack_texts_new(const struct name_table *names, const uint32_t *stacks,
                                    size_t count, struct stack_style style);
void stack_texts_free(struct stack_texts *texts);
DEFINE_AUTOPTR(StackTexts, stack_texts)

/* Every frame of one stack, and then NULL. The caller frees the result. */
char **stack_text_whole(const struct name_table *names, uint32_t stack);
