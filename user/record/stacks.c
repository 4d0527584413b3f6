#include "stacks.h"

#include <allocbpf/flow.h>
#include <allocbpf/work.h>

/* NAME_TRUNCATED, awaiters and the kernel's frames make more. */
#define MAX_USER_FRAMES (MAX_STACK_DEPTH - 1 - MAX_AWAITERS - MAX_KERNEL_FRAMES)

struct stacks {
    struct symbolizer *symbolizer;
    struct catalog *catalog;
    GPtrArray *unnamed; /* struct symbol, each with an id in its tag */
    struct flow_finder finder;
    struct logical_stack last;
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

uint32_t stacks_unknown(struct catalog *catalog)
{
    return catalog_stack(catalog, STACK_EMPTY, catalog_intern(catalog, ID_METHOD, NAME_UNKNOWN));
}

struct stack_sample stack_sample_of(const struct record_header *record,
                                    struct stack_registers registers)
{
    return (struct stack_sample){
        registers.pc,
        registers.sp,
        registers.fp,
        record->copy_address,
        cursor_over((const uint8_t *)record + record->record_bytes, record->copy_bytes),
        record->tid,
        record->time_ns};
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

static struct frame_tags tag_frame(void *context, const struct source_frame *frame)
{
    struct stacks *stacks = context;
    struct event_location location = frame->location;

    if (!frame->module)
        return (struct frame_tags){method_id(stacks, frame->symbol)};
    if (!frame->module->id)
        frame->module->id = catalog_module(stacks->catalog, frame->module);
    location.module = frame->module->id;
    return (struct frame_tags){method_id(stacks, frame->symbol),
                               catalog_location(stacks->catalog, &location)};
}

/* A raw stack, as it becomes the one that is shown. */
struct builder {
    struct stacks *stacks;
    const struct stack_frame *frames; /* innermost first */
    size_t count;
    bool is_whole, is_to_leaf;
    const struct type_info *type; /* that it allocates, or NULL */
    const char *thread_work;
    uint32_t stack;
    size_t depth;
};

static void push(struct builder *builder, uint32_t method, uint32_t location)
{
    builder->stack = catalog_stack_at(builder->stacks->catalog, builder->stack, method, location);
    builder->depth++;
}

static void push_name(struct builder *builder, const char *name)
{
    push(builder, catalog_intern(builder->stacks->catalog, ID_METHOD, name), 0);
}

static void push_frame(struct builder *builder, size_t index, const struct code_point *callee,
                       const struct type_info *type)
{
    const struct frame_query query = {
        &builder->frames[index], builder->count - index, callee, type, tag_frame, builder->stacks};
    size_t count = 0;
    const struct frame_tags *tags =
        symbolizer_source_frames(builder->stacks->symbolizer, &query, &count);

    /* The real frames that are yet to come have their room. */
    for (size_t i = 0; i < count && (!i || builder->depth + index < MAX_USER_FRAMES); i++)
        push(builder, tags[i].method, tags[i].location);
}

/* These lead to most other work, and so are shown only where a stack has no other. */
static bool is_way_in(const char *work)
{
    return !strcmp(work, WORK_OTHER) || !strcmp(work, WORK_BINDING);
}

/* What is shown for them among the first `end` frames, or NULL. */
static const char *last_resort_of(const struct builder *builder, size_t end)
{
    const char *last_resort = WORK_OTHER;

    for (size_t i = 0; i < end; i++) {
        const char *work = builder->frames[i].symbol->work;

        if (work && !is_way_in(work))
            return NULL;
        if (work && strcmp(work, WORK_OTHER) != 0)
            last_resort = work;
    }
    return builder->thread_work ? builder->thread_work : last_resort;
}

/* What the innermost managed method has called. The runtime's frames that are bare addresses give
 * way to one frame for each change in what it is busy with. */
static void push_native_frames(struct builder *builder, size_t end)
{
    const char *last_resort = last_resort_of(builder, end), *shown = NULL;

    while (end--) {
        const struct symbol *symbol = builder->frames[end].symbol;
        const char *work = symbol->work && is_way_in(symbol->work) ? last_resort : symbol->work;

        if (work && g_strcmp0(work, shown) != 0 && builder->depth + end < MAX_USER_FRAMES)
            push_name(builder, shown = work);
        if (!symbol->is_bare || !symbol->work)
            push_frame(builder, end, NULL, NULL);
    }
}

static uint32_t build(struct builder *builder)
{
    const struct stack_frame *frames = builder->frames;
    size_t managed = 0, end = builder->count;

    if (!builder->is_whole)
        push_name(builder, NAME_TRUNCATED);
    while (managed < end && frames[managed].symbol->kind != SYMBOL_MANAGED)
        managed++;
    if (managed == end && !builder->is_to_leaf && builder->is_whole)
        push_name(builder, NAME_RUNTIME);
    while (builder->is_whole && managed < end && is_hidden_at_root(frames[end - 1].symbol))
        end--;
    while (end > managed + 1) {
        size_t index = --end;

        while (frames[end - 1].symbol->kind == SYMBOL_RUNTIME)
            end--;
        if (frames[index].symbol->kind != SYMBOL_RUNTIME)
            push_frame(builder, index, frames[end - 1].point, NULL);
    }
    if (end > managed)
        push_frame(builder, managed, NULL, builder->type);
    if (builder->is_to_leaf)
        push_native_frames(builder, managed);
    return builder->stack;
}

static void make_logical(struct builder *builder, const struct stack_sample *sample, GArray *steps)
{
    struct stacks *stacks = builder->stacks;

    stacks->last =
        stacks->finder.find(stacks->finder.context, sample, builder->frames, builder->count);
    if (!stacks->last.own_frames)
        return;
    builder->count = stacks->last.own_frames;
    builder->stack = stacks->last.awaiters;
    builder->is_whole = true;
    while (steps && steps->len &&
           g_array_index(steps, struct stack_step, steps->len - 1).sp >
               builder->frames[builder->count - 1].sp)
        g_array_set_size(steps, steps->len - 1);
}

static uint32_t intern(struct builder builder, const struct stack_sample *sample, GArray *steps)
{
    struct stack_frame frames[MAX_USER_FRAMES];

    builder.frames = frames;
    builder.count = symbolizer_unwind(builder.stacks->symbolizer, sample, frames,
                                      G_N_ELEMENTS(frames), &builder.is_whole, steps);
    if (builder.stacks->finder.find)
        make_logical(&builder, sample, steps);
    if (steps)
        trim_steps(steps, builder.is_whole);
    return build(&builder);
}

struct stack_flow stacks_last_flow(const struct stacks *stacks)
{
    return stacks->last.flow;
}

void stacks_set_flow_finder(struct stacks *stacks, struct flow_finder finder)
{
    stacks->finder = finder;
    stacks->last = (struct logical_stack){0};
}

struct frame_tags stacks_awaiter(struct stacks *stacks, const struct il_code *code, int32_t state)
{
    return symbolizer_awaiter(stacks->symbolizer, code, state,
                              &(struct frame_query){.tag = tag_frame, .context = stacks});
}

uint32_t stacks_of_steps(struct stacks *stacks, const GArray *steps, guint first)
{
    struct stack_frame frames[MAX_USER_FRAMES];
    struct builder builder = {stacks, frames, .is_whole = true, .stack = stacks->last.awaiters};

    for (guint i = first; i < steps->len && builder.count < G_N_ELEMENTS(frames); i++) {
        const struct stack_step *step = &g_array_index(steps, struct stack_step, i);

        frames[builder.count++] = (struct stack_frame){step->symbol, step->point};
    }
    return build(&builder);
}

uint32_t stacks_to_leaf(struct stacks *stacks, const struct stack_sample *sample,
                        const char *thread_work)
{
    return intern((struct builder){stacks, .is_to_leaf = true, .thread_work = thread_work}, sample,
                  NULL);
}

uint32_t stacks_of_record(struct stacks *stacks, const struct record_header *record,
                          struct stack_registers registers)
{
    struct stack_sample sample = stack_sample_of(record, registers);

    return stacks_of_object(stacks, &sample, NULL, NULL);
}

uint32_t stacks_of_object(struct stacks *stacks, const struct stack_sample *sample,
                          const struct type_info *type, GArray *steps)
{
    if (steps)
        g_array_set_size(steps, 0);
    return intern((struct builder){stacks, .type = type}, sample, steps);
}

uint32_t stacks_of_method(struct stacks *stacks, uint64_t handle)
{
    return catalog_stack(stacks->catalog, STACK_EMPTY,
                         method_id(stacks, symbolizer_method(stacks->symbolizer, handle)));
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
