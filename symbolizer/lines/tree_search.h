/* A frame's inlined methods from the JIT's own tree, which CoreCLR keeps if it is launched so. */
#pragma once

#include "goal.h"

/* `methods` has one for each node, or NULL where it has no IL. Returns false if the tree does not
 * tell which of its instructions the code at `native_offset` is. */
bool tree_search(const struct inline_tree *tree, struct method *const *methods,
                 uint32_t native_offset, struct goal goal, struct chain *chain);
