#include "stacks.h"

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

static uint32_t stack_of_one(struct catalog *catalog, const char *name)
{
    return catalog_stack(catalog, STACK_EMPTY, catalog_intern(catalog, ID_METHOD, name));
}

uint32_t stacks_unknown(struct catalog *catalog)
{
    return stack_of_one(catalog, NAME_UNKNOWN);
}

struct stack_sample stack_sample_of(const struct record_header *record,
                                    struct stack_registers registers)
{
    return (struct stack_sample){
        registers.pc, registers.sp, registers.fp, record->copy_address,
        cursor_over((const uint8_t *)record + record->record_bytes, record->copy_bytes)};
}

static uint32_t method_id(struct stacks *stacks, struct symbol *symbol)
{
    if (symbol->tag)
        return symbol->tag;
    if (symbol->name) {
        symbol->tag = catalog_intern_as(stacks->catalog, ID_METHOD, symbol->name, symbol->form);
    } else {
        symbol->tag = catalog_reserve(stacks->catalog, ID_METHOD);
        g_ptr_array_add(stacks->unnamed, symbol);
    }
    return symbol->tag;
}

static bool is_hidden_at_root(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_C_LIBRARY || symbol->kind == SYMBOL_RUNTIME;
}

/* Keeps one step past the outermost frame that is shown. With no such frame it keeps them all. */
static void trim_steps(GArray *steps, bool is_whole)
{
    guint shown = steps->len;

    while (shown && is_hidden_at_root(g_array_index(steps, struct stack_step, shown - 1).symbol))
        shown--;
    if (shown || !is_whole)
        g_array_set_size(steps, is_whole ? MIN(shown + 1, steps->len) : 0);
}

/* What the innermost managed method has called. The runtime's frames that are bare addresses give
 * way to one frame for each change in what it is busy with. */
static uint32_t add_native_frames(struct stacks *stacks, uint32_t stack, struct symbol **frames,
                                  size_t end, const char *thread_work)
{
    const char *work = NULL, *shown = NULL;

    while (end--) {
        struct symbol *symbol = frames[end];
        bool is_rolled_up = symbol->kind == SYMBOL_RUNTIME && symbol->is_bare;

        work = symbol->work                     ? symbol->work
               : work                           ? work
               : symbol->kind == SYMBOL_RUNTIME ? thread_work
                                                : NULL;
        if (work != shown)
            stack = catalog_stack(stacks->catalog, stack,
                                  catalog_intern(stacks->catalog, ID_METHOD, shown = work));
        if (!is_rolled_up || !work)
            stack = catalog_stack(stacks->catalog, stack, method_id(stacks, symbol));
    }
    return stack;
}

static uint32_t intern_frames(struct stacks *stacks, struct symbol **frames, size_t end,
                              bool is_whole, bool is_to_leaf, const char *thread_work)
{
    size_t managed = 0;
    uint32_t stack = is_whole ? STACK_EMPTY : stack_of_one(stacks->catalog, NAME_TRUNCATED);

    while (managed < end && frames[managed]->kind != SYMBOL_MANAGED)
        managed++;
    if (managed == end && !is_to_leaf)
        return is_whole ? stack_of_one(stacks->catalog, NAME_RUNTIME) : stack;
    while (is_whole && managed < end && is_hidden_at_root(frames[end - 1]))
        end--;
    for (; end > managed; end--) {
        if (frames[end - 1]->kind != SYMBOL_RUNTIME)
            stack = catalog_stack(stacks->catalog, stack, method_id(stacks, frames[end - 1]));
    }
    return is_to_leaf ? add_native_frames(stacks, stack, frames, managed, thread_work) : stack;
}

static uint32_t intern(struct stacks *stacks, const struct stack_sample *sample, bool is_to_leaf,
                       const char *thread_work, GArray *steps)
{
    struct symbol *frames[MAX_USER_FRAMES];
    bool is_whole;
    size_t count = symbolizer_unwind(stacks->symbolizer, sample, frames, G_N_ELEMENTS(frames),
                                     &is_whole, steps);

    if (steps)
        trim_steps(steps, is_whole);
    return intern_frames(stacks, frames, count, is_whole, is_to_leaf, thread_work);
}

uint32_t stacks_of_steps(struct stacks *stacks, const GArray *steps, guint first)
{
    struct symbol *frames[MAX_USER_FRAMES];
    size_t count = 0;

    for (guint i = first; i < steps->len && count < G_N_ELEMENTS(frames); i++)
        frames[count++] = g_array_index(steps, struct stack_step, i).symbol;
    return intern_frames(stacks, frames, count, true, false, NULL);
}

uint32_t stacks_to_leaf(struct stacks *stacks, const struct stack_sample *sample,
                        const char *thread_work)
{
    return intern(stacks, sample, true, thread_work, NULL);
}

uint32_t stacks_of_record(struct stacks *stacks, const struct record_header *record,
                          struct stack_registers registers)
{
    struct stack_sample sample = stack_sample_of(record, registers);

    return intern(stacks, &sample, false, NULL, NULL);
}

uint32_t stacks_of_method(struct stacks *stacks, uint64_t handle)
{
    return catalog_stack(stacks->catalog, STACK_EMPTY,
                         method_id(stacks, symbolizer_method(stacks->symbolizer, handle)));
}

uint32_t stacks_with_steps(struct stacks *stacks, const struct stack_sample *sample, GArray *steps)
{
    g_array_set_size(steps, 0);
    return intern(stacks, sample, false, NULL, steps);
}

void stacks_name_late(struct stacks *stacks, bool is_last)
{
    for (guint i = stacks->unnamed->len; i-- > 0;) {
        struct symbol *symbol = stacks->unnamed->pdata[i];
        const char *name = symbolizer_name(stacks->symbolizer, symbol);

        if (!name && !is_last)
            continue;
        catalog_name(stacks->catalog, ID_METHOD, symbol->tag, name ? name : NAME_UNKNOWN);
        g_ptr_array_remove_index_fast(stacks->unnamed, i);
    }
}
