/* The stacks of a name table, as one of its views shows them. */
#include "frame_traits.h"
#include "name_table.h"
#include "saturate.h"

#define JOINED (UINT32_C(1) << 31) /* in an id, whose other bits are then an index into `joins` */
#define MADE (UINT32_C(1) << 30)   /* the same for `made` */

/* Goes from the innermost frame outwards. */
struct walk {
    const struct name_table *names;
    uint32_t at;   /* STACK_EMPTY at the end */
    unsigned mine; /* the traits that make a frame of this stack the user's */
    bool has_mine;
};

static const struct joined_stacks *joined(const struct name_table *names, uint32_t stack)
{
    return &g_array_index(names->parts->joins, struct joined_stacks, stack & ~JOINED);
}

static uint32_t first_of(const struct name_table *names, uint32_t stack)
{
    return stack & JOINED ? joined(names, stack)->first : stack;
}

static const struct made_frame *made_at(const struct walk *walk)
{
    return &g_array_index(walk->names->parts->made, struct made_frame, walk->at & ~MADE);
}

static unsigned traits_of(const struct name_table *names, uint32_t stack)
{
    if (stack & MADE)
        return FRAME_IS_MINE | STACK_HAS_MINE;
    return stack < names->parts->traits->len ? names->parts->traits->data[stack] : 0;
}

static struct stack_node node_at(const struct walk *walk)
{
    return walk->at & MADE ? (struct stack_node){made_at(walk)->caller}
                           : stack_tree_node(walk->names->parts->stacks, walk->at);
}

static bool is_hidden(const struct walk *walk)
{
    const struct name_table *names = walk->names;

    return (names->hides_inlined && traits_of(names, walk->at) & FRAME_IS_INLINED) ||
           (names->hides_others && walk->has_mine && !(traits_of(names, walk->at) & walk->mine));
}

static uint32_t caller_of(const struct walk *walk)
{
    bool is_cut = walk->names->cuts && traits_of(walk->names, walk->at) & FRAME_IS_RESUMED;

    return is_cut ? STACK_EMPTY : node_at(walk).caller;
}

static void skip_hidden(struct walk *walk)
{
    while (walk->at != STACK_EMPTY && is_hidden(walk))
        walk->at = caller_of(walk);
}

static struct walk walk_from(const struct name_table *names, uint32_t stack)
{
    struct walk walk = {names, first_of(names, stack)};
    unsigned traits = traits_of(names, walk.at);
    bool is_native = !(traits & STACK_HAS_RUNTIME);

    walk.mine = FRAME_IS_MINE | (is_native ? FRAME_IS_MINE_IF_NATIVE : 0);
    walk.has_mine = traits & (STACK_HAS_MINE | (is_native ? STACK_HAS_MINE_IF_NATIVE : 0));
    skip_hidden(&walk);
    return walk;
}

/* With none of the user's frames, only the innermost is left to bear the cost. */
static void walk_on(struct walk *walk)
{
    walk->at = walk->names->hides_others && !walk->has_mine ? STACK_EMPTY : caller_of(walk);
    skip_hidden(walk);
}

static const char *name_at(const struct walk *walk)
{
    const struct name_table *names = walk->names;
    struct stack_node node = node_at(walk);
    const struct signed_name *name =
        names->tells_overloads && node.location ? signed_name_of(names->parts, node) : NULL;

    if (walk->at & MADE)
        return made_at(walk)->name;
    return name ? name->source : name_of(names, names->methods, node.method);
}

static const struct event_location *location_at(const struct walk *walk)
{
    return locations_at(walk->names->parts->locations, node_at(walk).location);
}

static struct located_frame frame_at(const struct walk *walk)
{
    return (struct located_frame){name_at(walk), location_at(walk),
                                  traits_of(walk->names, walk->at) & walk->mine};
}

const char *name_table_innermost(const struct name_table *names, uint32_t stack)
{
    struct walk walk = walk_from(names, stack);

    return name_at(&walk);
}

bool name_table_hides(const struct name_table *names, uint32_t stack)
{
    return walk_from(names, stack).at != first_of(names, stack);
}

size_t name_table_frames(const struct name_table *names, uint32_t stack,
                         const char *frames[static MAX_STACK_DEPTH])
{
    size_t depth = 0;

    for (struct walk walk = walk_from(names, stack); walk.at && depth < MAX_STACK_DEPTH;
         walk_on(&walk))
        frames[depth++] = name_at(&walk);
    return depth;
}

size_t name_table_signed_frames(const struct name_table *names, uint32_t stack,
                                const char *frames[static MAX_STACK_DEPTH])
{
    size_t count = 0;

    for (struct walk walk = walk_from(names, stack); walk.at && count < MAX_STACK_DEPTH;
         walk_on(&walk)) {
        const struct signed_name *name = signed_name_of(names->parts, node_at(&walk));

        if (name)
            frames[count++] = name->compiled;
    }
    return count;
}

size_t name_table_located(const struct name_table *names, uint32_t stack,
                          struct located_frame frames[static MAX_STACK_DEPTH])
{
    size_t depth = 0;

    for (struct walk walk = walk_from(names, stack); walk.at && depth < MAX_STACK_DEPTH;
         walk_on(&walk))
        frames[depth++] = frame_at(&walk);
    return depth;
}

struct located_frame name_table_charged(const struct name_table *names, uint32_t stack,
                                        const char **callee)
{
    struct walk walk = walk_from(names, stack);
    const char *inner = NULL;

    for (struct walk next = walk; next.at; walk_on(&next)) {
        if (traits_of(names, next.at) & next.mine) {
            if (callee)
                *callee = inner;
            return frame_at(&next);
        }
        inner = callee ? name_at(&next) : NULL;
    }
    if (callee)
        *callee = NULL;
    for (struct walk next = walk; next.at; walk_on(&next)) {
        if (code_kind_of(name_at(&next)) == CODE_MANAGED)
            return frame_at(&next);
    }
    return frame_at(&walk);
}

static int compare_lines(const struct walk *left, const struct walk *right)
{
    const struct event_location *a = location_at(left), *b = location_at(right);

    if (a->line != b->line)
        return order_of(a->line, b->line);
    if (a->line && a->file != b->file)
        return strcmp(a->file, b->file);
    return left->names->tells_inlining ? order_of(a->is_inlined, b->is_inlined) : 0;
}

int name_table_compare_stacks(const struct name_table *names, uint32_t a, uint32_t b)
{
    struct walk left = walk_from(names, a), right = walk_from(names, b);

    for (; left.at && right.at; walk_on(&left), walk_on(&right)) {
        if (left.at == right.at && !names->hides_others)
            return 0;

        const char *left_name = name_at(&left), *right_name = name_at(&right);
        int order = left_name != right_name ? strcmp(left_name, right_name)
                    : names->tells_lines    ? compare_lines(&left, &right)
                                            : 0;

        if (order)
            return order;
    }
    return order_of(left.at, right.at);
}

uint32_t name_table_join(const struct name_table *names, uint32_t a, uint32_t b)
{
    GArray *joins = names->parts->joins;
    struct joined_stacks both = {first_of(names, a), {a, b}};

    if (a == b || both.first == b)
        return a;
    return JOINED | (g_array_append_val(joins, both)->len - 1);
}

GArray *name_table_unjoin(const struct name_table *names, uint32_t stack)
{
    GArray *stacks = g_array_new(false, false, sizeof(uint32_t));

    g_array_append_val(stacks, stack);
    for (guint i = 0; i < stacks->len; i++) {
        while ((stack = g_array_index(stacks, uint32_t, i)) & JOINED) {
            g_array_index(stacks, uint32_t, i) = joined(names, stack)->halves[0];
            g_array_append_vals(stacks, &joined(names, stack)->halves[1], 1);
        }
    }
    return stacks;
}

uint32_t name_table_make_stack(const struct name_table *names, uint32_t caller, const char *name)
{
    GArray *made = names->parts->made;

    return MADE | (g_array_append_vals(made, &(struct made_frame){caller, name}, 1)->len - 1);
}
