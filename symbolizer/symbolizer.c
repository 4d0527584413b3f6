/* The walk up a stack, and the cache of types. What is at each address is in locator.c. */
#include "locator.h"

#include <allocbpf/event.h>
#include <allocbpf/units.h>

#define WORDS_TO_SEARCH 8

struct cached_type {
    struct type_info info;
    uint64_t unnamed_ns; /* when its name last could not be read; 0 if it could */
};

static guint hash_symbol(const void *key)
{
    const struct symbol *symbol = key;

    return symbol->address ? (guint)symbol->address : g_direct_hash(symbol->name);
}

static gboolean symbols_equal(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    return a->kind == b->kind && a->address == b->address && (a->address || a->name == b->name);
}

struct symbolizer *symbolizer_new(struct process *process, enum symbol_source source)
{
    const struct symbolizer symbolizer = {
        .process = process,
        .source = source,
        .points = g_hash_table_new_full(NULL, NULL, NULL, code_point_free),
        .symbols = g_hash_table_new_full(hash_symbol, symbols_equal, g_free, NULL),
        .types = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .replaced_types = g_ptr_array_new_with_free_func(g_free),
        .names = g_string_chunk_new(4 * KIB),
        .assemblies = assemblies_new(process),
        .inlined_methods = g_hash_table_new(NULL, NULL),
        .native_modules = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .listing.names = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
        .listing.done = g_hash_table_new(NULL, NULL),
        .epoch_ns = now_ns(),
    };

    return g_memdup2(&symbolizer, sizeof(symbolizer));
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_hash_table_unref(symbolizer->points);
    g_hash_table_unref(symbolizer->symbols);
    g_hash_table_unref(symbolizer->types);
    g_ptr_array_unref(symbolizer->replaced_types);
    g_string_chunk_free(symbolizer->names);
    assemblies_free(symbolizer->assemblies);
    g_hash_table_unref(symbolizer->inlined_methods);
    g_hash_table_unref(symbolizer->native_modules);
    g_hash_table_unref(symbolizer->listing.names[false]);
    g_hash_table_unref(symbolizer->listing.names[true]);
    g_hash_table_unref(symbolizer->listing.done);
    perf_map_free(symbolizer->perf_map);
    perf_map_free(symbolizer->stale_map);
    g_free(symbolizer->perf_map_path);
    g_free(symbolizer->perf_map_problem);
    g_free(symbolizer);
}

void symbolizer_set_managed(struct symbolizer *symbolizer, struct managed *managed)
{
    symbolizer->managed = managed;
    g_hash_table_remove_all(symbolizer->points);
}

void symbolizer_advance(struct symbolizer *symbolizer)
{
    symbolizer->epoch_ns = now_ns();
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    assemblies_trim(symbolizer->assemblies);
    if (symbolizer->managed && symbolizer->managed->ops->forget)
        symbolizer->managed->ops->forget(symbolizer->managed);
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
    /* If it is exiting, its other threads may yet run libraries that no stack has passed. */
    locator_refresh_maps(symbolizer);
    locator_forget(symbolizer);
    g_hash_table_remove_all(symbolizer->types);
    g_ptr_array_set_size(symbolizer->replaced_types, 0);
    symbolizer_trim(symbolizer);
    symbolizer_advance(symbolizer);
}

bool symbolizer_list_loaded(struct symbolizer *symbolizer,
                            void (*found)(void *context, bool is_type, const char *name),
                            void *context)
{
    struct managed *managed = symbolizer->managed;

    symbolizer->listing.found = found;
    symbolizer->listing.context = context;
    return managed && managed->ops->list_loaded(managed, &symbolizer->listing) &&
           !process_is_gone(symbolizer->process);
}

/* A handler runs on top of the frames that its exception is leaving. */
struct open_handler {
    uint64_t start, fp; /* of its method */
    size_t depth;
};

/* Adds a frame to the `count` so far, and returns how many there are then. A handler takes the
 * place of its method, and of all between them. */
static size_t add_frame(struct stack_frame *frames, size_t count, struct open_handler *handler,
                        struct code_point *point, const struct stack_sample *frame)
{
    uint64_t fp = frame->fp;
    bool is_its_method = handler->start && handler->start == point->code.start && handler->fp == fp;

    if (is_its_method)
        count = handler->depth;
    else
        frames[count] = (struct stack_frame){point->symbol, point, frame->sp};
    if (is_its_method || !handler->start)
        *handler = (struct open_handler){point->code.is_handler ? point->code.start : 0, fp, count};
    return count + 1;
}

static bool is_return_address(struct symbolizer *symbolizer, uint64_t address)
{
    uint8_t before[MAX_CALL_BYTES];

    return process_read(symbolizer->process, address - sizeof(before), before, sizeof(before)) &&
           code_ends_in_call(before) &&
           locator_find(symbolizer, address, true)->code.rule.base != UNWIND_NONE;
}

static struct unwind_rule settle_search(struct symbolizer *symbolizer,
                                        const struct stack_sample *frame, struct unwind_rule rule)
{
    for (int64_t at = 0; rule.base == UNWIND_SEARCH && at < INT64_C(8) * WORDS_TO_SEARCH; at += 8) {
        if (is_return_address(
                symbolizer,
                cursor_uint_at(frame->memory, frame->sp - frame->memory_address + (uint64_t)at, 8)))
            rule = unwind_rule_of(DWARF_SP, at + 8, 0);
    }
    return rule;
}

/* For a frame that seems to have called the runtime. Returns where it really is. */
static struct code_point *undo_staged_call(struct symbolizer *symbolizer,
                                           struct stack_sample *frame, struct code_point *point)
{
    const struct managed *managed = symbolizer->managed;
    enum interruption interruption = point->code.interruption;

    if (!managed || !managed->ops->undo_staged_call || point->symbol->kind != SYMBOL_MANAGED)
        return point;
    if (interruption != NOT_INTERRUPTED)
        point = locator_find(symbolizer, frame->pc, false);
    managed->ops->undo_staged_call(frame, interruption, point->code.rule);
    return point;
}

static void note_step(GArray *steps, const struct stack_sample *frame, struct code_point *point,
                      struct unwind_rule rule, bool was_staged)
{
    struct stack_step step = {
        .symbol = point->symbol,
        .point = point,
        .pc = frame->pc,
        .sp = frame->sp,
        .is_transient = point->code.is_transient,
        .is_plain = (rule.base == UNWIND_FROM_SP || rule.base == UNWIND_FROM_FP) &&
                    !rule.pc_offset && !was_staged,
        .is_from_fp = rule.base == UNWIND_FROM_FP,
        .cfa_offset = rule.cfa_offset,
        .fp_offset = rule.fp_offset,
    };

    g_array_append_val(steps, step);
}

size_t symbolizer_unwind(struct symbolizer *symbolizer, const struct stack_sample *sample,
                         struct stack_frame *frames, size_t capacity, bool *is_whole, GArray *steps)
{
    struct stack_sample frame = *sample;
    struct open_handler handler = {0};
    bool is_caller = false;
    size_t count = 0;

    locator_begin(symbolizer);
    *is_whole = false;
    while (count < capacity) {
        struct code_point *point = locator_find(symbolizer, frame.pc, is_caller);
        uint64_t sp = frame.sp;

        if (count && frames[count - 1].symbol->kind == SYMBOL_RUNTIME)
            point = undo_staged_call(symbolizer, &frame, point);
        count = add_frame(frames, count, &handler, point, &frame);
        is_caller = point->code.rule.base != UNWIND_SIGNAL;
        *is_whole = point->code.rule.base == UNWIND_ROOT;

        struct unwind_rule rule = settle_search(symbolizer, &frame, point->code.rule);

        if (steps)
            note_step(steps, &frame, point, rule, frame.sp != sp);
        if (!unwind_step(&frame, rule) ||
            (rule.base == UNWIND_GUESS && !locator_has_code(symbolizer, frame.pc)))
            break;
    }
    return count;
}

struct type_info *symbolizer_known_type(const struct symbolizer *symbolizer, uint64_t handle)
{
    return g_hash_table_lookup(symbolizer->types, GSIZE_TO_POINTER(handle));
}

struct type_info *symbolizer_type(struct symbolizer *symbolizer, uint64_t handle)
{
    void *key = GSIZE_TO_POINTER(handle);
    struct cached_type *known = g_hash_table_lookup(symbolizer->types, key), type = {0};

    if (known && (!known->unnamed_ns || known->unnamed_ns == symbolizer->epoch_ns))
        return &known->info;

    g_autofree char *name =
        symbolizer->managed->ops->find_type(symbolizer->managed, handle, &type.info);

    if (!name || (!strcmp(name, NAME_UNKNOWN) && !type.info.is_filler))
        type.unnamed_ns = symbolizer->epoch_ns;
    if (known && type.unnamed_ns) {
        known->unnamed_ns = type.unnamed_ns;
        return &known->info;
    }
    if (!name)
        return NULL;
    if (g_hash_table_steal(symbolizer->types, key))
        g_ptr_array_add(symbolizer->replaced_types, known);
    type.info.name = g_string_chunk_insert_const(symbolizer->names, name);
    known = g_memdup2(&type, sizeof(type));
    g_hash_table_insert(symbolizer->types, key, known);
    return &known->info;
}
