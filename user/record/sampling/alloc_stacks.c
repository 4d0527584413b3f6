#include "alloc_stacks.h"

struct alloc_stacks {
    struct symbolizer *symbolizer;
    struct catalog *catalog;
    GPtrArray *unnamed;                         /* struct symbol, each with an id in its tag */
    struct symbol *frames[MAX_STACK_DEPTH - 1]; /* NAME_TRUNCATED makes one more */
};

struct alloc_stacks *alloc_stacks_new(struct symbolizer *symbolizer, struct catalog *catalog)
{
    struct alloc_stacks *stacks = g_new0(struct alloc_stacks, 1);

    stacks->symbolizer = symbolizer;
    stacks->catalog = catalog;
    stacks->unnamed = g_ptr_array_new();
    return stacks;
}

void alloc_stacks_free(struct alloc_stacks *stacks)
{
    if (!stacks)
        return;
    g_ptr_array_unref(stacks->unnamed);
    g_free(stacks);
}

static uint32_t stack_of_one(const struct alloc_stacks *stacks, const char *name)
{
    return catalog_stack(stacks->catalog, STACK_EMPTY,
                         catalog_intern(stacks->catalog, NAME_OF_METHOD, name));
}

uint32_t alloc_stacks_unknown(const struct alloc_stacks *stacks)
{
    return stack_of_one(stacks, NAME_UNKNOWN);
}

static uint32_t method_id(struct alloc_stacks *stacks, struct symbol *symbol)
{
    if (symbol->tag)
        return symbol->tag;
    if (symbol->name) {
        symbol->tag = catalog_intern(stacks->catalog, NAME_OF_METHOD, symbol->name);
    } else {
        symbol->tag = catalog_reserve(stacks->catalog, NAME_OF_METHOD);
        g_ptr_array_add(stacks->unnamed, symbol);
    }
    return symbol->tag;
}

uint32_t alloc_stacks_intern(struct alloc_stacks *stacks, const struct stack_sample *sample)
{
    struct symbol **frames = stacks->frames;
    bool is_whole;
    size_t leaf = 0, end = symbolizer_unwind(stacks->symbolizer, sample, frames,
                                             G_N_ELEMENTS(stacks->frames), &is_whole);
    uint32_t stack = is_whole ? STACK_EMPTY : stack_of_one(stacks, NAME_TRUNCATED);

    while (leaf < end && frames[leaf]->kind != SYMBOL_MANAGED)
        leaf++;
    if (leaf == end)
        return is_whole ? stack_of_one(stacks, NAME_RUNTIME) : stack;
    while (is_whole &&
           (frames[end - 1]->kind == SYMBOL_C_LIBRARY || frames[end - 1]->kind == SYMBOL_RUNTIME))
        end--;
    while (end-- > leaf) {
        if (frames[end]->kind != SYMBOL_RUNTIME)
            stack = catalog_stack(stacks->catalog, stack, method_id(stacks, frames[end]));
    }
    return stack;
}

void alloc_stacks_name_late(struct alloc_stacks *stacks, bool is_last)
{
    for (guint i = stacks->unnamed->len; i-- > 0;) {
        struct symbol *symbol = stacks->unnamed->pdata[i];
        const char *name = symbolizer_name(stacks->symbolizer, symbol);

        if (!name && !is_last)
            continue;
        catalog_name(stacks->catalog, NAME_OF_METHOD, symbol->tag, name ? name : NAME_UNKNOWN);
        g_ptr_array_remove_index_fast(stacks->unnamed, i);
    }
}
