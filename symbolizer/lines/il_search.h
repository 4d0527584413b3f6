/* Neither runtime keeps its inline trees by default. This infers a frame's inlined methods from the
 * IL: it follows the calls that the JIT may have inlined, until an instruction meets the goal. See
 * docs/internals/lines.md. */
#pragma once

#include "goal.h"

#define MAX_CLUES 3

struct il_query {
    struct method *method;
    struct il_span span;
    struct goal goal;
    uint32_t inline_bytes; /* the most IL that this JIT inlines in the usual way */
    bool is_guided;        /* it goes by a profile, to larger methods and through virtual calls */

    /* The nearest of the user's methods on the stack, and then NULL. A delegate or a virtual call
     * most likely leads to code of theirs. */
    struct method *clues[MAX_CLUES + 1];
};

/* It has at least the query's method, if only at the start of the span. */
struct chain il_search(const struct il_query *query);

/* The same, but it is empty if nothing meets the goal. */
struct chain il_search_strictly(const struct il_query *query);
