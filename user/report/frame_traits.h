/* What is known of each stack's innermost frame and of those below it, so that a view of the stacks
 * need not look at names as it walks them. */
#pragma once

#include "name_parts.h"

enum frame_trait {
    FRAME_IS_INLINED = 1 << 0,
    FRAME_IS_MINE = 1 << 1,
    FRAME_IS_MINE_IF_NATIVE = 1 << 2, /* in a stack that no runtime has a part in */
    FRAME_IS_RESUMED = 1 << 6,        /* it only ran on top of its callers */

    /* Each of these is also set if a caller has it, back to where the work was resumed. The
     * first two leave out what --no-inlined hides. */
    STACK_HAS_MINE = 1 << 3,
    STACK_HAS_MINE_IF_NATIVE = 1 << 4,
    STACK_HAS_RUNTIME = 1 << 5,
};

/* Sets `traits` to a byte of them for each stack. Native code is the user's by default only if
 * `has_native_process`. */
void frame_traits_find(GByteArray *traits, const struct name_table *names, bool has_native_process);
