#include "stacks.h"

#include <allocbpf/records.h>

/* NAME_TRUNCATED and the kernel's frames make more. */
#define MAX_USER_FRAMES (MAX_STACK_DEPTH - 1 - MAX_KERNEL_FRAMES)

struct stacks {
    struct symbolizer *symbolizer;
    struct catalog *catalog;
    GPtrArray *unnamed; /* struct symbol, each with an id in its tag */
};

struct stacks *stacks_new(struct symbolizer *symbolizer, struct catalog *catalog)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->symbolizer = symbolizer;
    stacks->catalog = catalog;
    stacks->unnamed = g_ptr_array_new();
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    g_ptr_array_unref(stacks->unnamed);
    g_free(stacks);
}

static uint32_t stack_of_one(const struct stacks *stacks, const char *name)
{
    return catalog_stack(stacks->catalog, STACK_EMPTY,
                         catalog_intern(stacks->catalog, NAME_OF_METHOD, name));
}

uint32_t stacks_unknown(const struct stacks *stacks)
{
    return stack_of_one(stacks, NAME_UNKNOWN);
}

static uint32_t method_id(struct stacks *stacks, struct symbol *symbol)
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

static uint32_t intern(struct stacks *stacks, const struct stack_sample *sample, bool is_to_leaf)
{
    struct symbol *frames[MAX_USER_FRAMES];
    bool is_whole;
    size_t managed = 0, end = symbolizer_unwind(stacks->symbolizer, sample, frames,
                                                G_N_ELEMENTS(frames), &is_whole);
    uint32_t stack = is_whole ? STACK_EMPTY : stack_of_one(stacks, NAME_TRUNCATED);

    while (managed < end && frames[managed]->kind != SYMBOL_MANAGED)
        managed++;
    if (managed == end && !is_to_leaf)
        return is_whole ? stack_of_one(stacks, NAME_RUNTIME) : stack;
    while (is_whole && managed < end &&
           (frames[end - 1]->kind == SYMBOL_C_LIBRARY || frames[end - 1]->kind == SYMBOL_RUNTIME))
        end--;
    while (end-- > (is_to_leaf ? 0 : managed)) {
        if (frames[end]->kind != SYMBOL_RUNTIME || end < managed)
            stack = catalog_stack(stacks->catalog, stack, method_id(stacks, frames[end]));
    }
    return stack;
}

uint32_t stacks_to_leaf(struct stacks *stacks, const struct stack_sample *sample)
{
    return intern(stacks, sample, true);
}

uint32_t stacks_of_allocation(struct stacks *stacks, const struct stack_sample *sample)
{
    return intern(stacks, sample, false);
}

void stacks_name_late(struct stacks *stacks, bool is_last)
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
