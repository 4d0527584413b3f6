/* The walk up a stack, and the cache of types. What is at each address is the locator's business.
 */
#include "listing.h"
#include "locator.h"

#include <allocbpf/event.h>
#include <allocbpf/units.h>

#define WORDS_TO_SEARCH 8

struct cached_type {
    struct type_info info;
    uint64_t unnamed_epoch; /* when its name last could not be read; 0 if it could */
};

struct symbolizer {
    struct process *process;
    struct managed *managed; /* or NULL */
    struct locator *locator;
    GHashTable *types;         /* handle -> struct cached_type */
    GPtrArray *replaced_types; /* those that had no name at first, and may still be in use */
    uint64_t epoch;
    GStringChunk *type_names;
    struct listing *listing; /* NULL until it is asked for */
};

struct symbolizer *symbolizer_new(struct process *process, enum symbol_source source)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);

    symbolizer->process = process;
    symbolizer->locator = locator_new(process, source);
    symbolizer->types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbolizer->replaced_types = g_ptr_array_new_with_free_func(g_free);
    symbolizer->epoch = 1;
    symbolizer->type_names = g_string_chunk_new(16 * KIB);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    listing_free(symbolizer->listing);
    g_string_chunk_free(symbolizer->type_names);
    g_hash_table_unref(symbolizer->types);
    g_ptr_array_unref(symbolizer->replaced_types);
    locator_free(symbolizer->locator);
    g_free(symbolizer);
}

void symbolizer_set_managed(struct symbolizer *symbolizer, struct managed *managed)
{
    symbolizer->managed = managed;
    locator_set_managed(symbolizer->locator, managed);
}

void symbolizer_advance(struct symbolizer *symbolizer)
{
    symbolizer->epoch++;
    locator_advance(symbolizer->locator);
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    if (symbolizer->managed && symbolizer->managed->ops->forget)
        symbolizer->managed->ops->forget(symbolizer->managed);
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
    locator_forget(symbolizer->locator);
    g_hash_table_remove_all(symbolizer->types);
    g_ptr_array_set_size(symbolizer->replaced_types, 0);
    symbolizer_trim(symbolizer);
    symbolizer_advance(symbolizer);
}

const char *symbolizer_perf_map_problem(struct symbolizer *symbolizer)
{
    return locator_perf_map_problem(symbolizer->locator);
}

const char *symbolizer_name(struct symbolizer *symbolizer, struct symbol *symbol)
{
    return locator_name(symbolizer->locator, symbol);
}

struct symbol *symbolizer_method(struct symbolizer *symbolizer, uint64_t handle)
{
    return locator_method(symbolizer->locator, handle);
}

bool symbolizer_list_loaded(struct symbolizer *symbolizer,
                            void (*found)(void *context, bool is_type, const char *name),
                            void *context)
{
    struct managed *managed = symbolizer->managed;

    if (!managed)
        return false;
    if (!symbolizer->listing)
        symbolizer->listing = listing_new();
    symbolizer->listing->found = found;
    symbolizer->listing->context = context;
    return managed->ops->list_loaded(managed, symbolizer->listing) &&
           !process_is_gone(symbolizer->process);
}

/* A handler runs on top of the frames that its exception is leaving. */
struct open_handler {
    uint64_t start, fp; /* of its method */
    size_t depth;
};

/* The place among the frames for the one at `location`, which would otherwise be `depth`. */
static size_t fold_handler(struct open_handler *handler, const struct location *location,
                           uint64_t fp, size_t depth)
{
    if (handler->start && handler->start == location->start && handler->fp == fp) {
        depth = handler->depth;
        handler->start = 0;
    }
    if (location->is_handler && !handler->start)
        *handler = (struct open_handler){location->start, fp, depth};
    return depth;
}

static bool is_return_address(const struct symbolizer *symbolizer, uint64_t address)
{
    uint8_t before[MAX_CALL_BYTES];

    return process_read(symbolizer->process, address - sizeof(before), before, sizeof(before)) &&
           code_ends_in_call(before) &&
           locator_find(symbolizer->locator, address, true)->rule.base != UNWIND_NONE;
}

static struct unwind_rule settle_search(const struct symbolizer *symbolizer,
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

/* For a frame that seems to have called the runtime. */
static void undo_staged_call(const struct symbolizer *symbolizer, struct stack_sample *frame,
                             struct location *location)
{
    const struct managed *managed = symbolizer->managed;
    enum interruption interruption = location->interruption;

    if (!managed || !managed->ops->undo_staged_call || location->symbol->kind != SYMBOL_MANAGED)
        return;
    if (interruption != NOT_INTERRUPTED)
        *location = *locator_find(symbolizer->locator, frame->pc, false);
    managed->ops->undo_staged_call(frame, interruption, location->rule);
}

static void note_step(GArray *steps, const struct stack_sample *frame,
                      const struct location *location, bool was_staged)
{
    struct unwind_rule rule = location->rule;
    struct stack_step step = {
        .symbol = location->symbol,
        .pc = frame->pc,
        .sp = frame->sp,
        .is_transient = location->is_transient,
        .is_plain = (rule.base == UNWIND_FROM_SP || rule.base == UNWIND_FROM_FP) &&
                    !rule.pc_offset && !was_staged,
        .is_from_bp = rule.base == UNWIND_FROM_FP,
        .cfa_offset = rule.cfa_offset,
        .bp_offset = rule.fp_offset,
    };

    g_array_append_val(steps, step);
}

size_t symbolizer_unwind(struct symbolizer *symbolizer, const struct stack_sample *sample,
                         struct symbol **frames, size_t capacity, bool *is_whole, GArray *steps)
{
    struct stack_sample frame = *sample;
    struct open_handler handler = {0};
    bool is_caller = false;
    size_t count = 0;

    *is_whole = false;
    while (count < capacity) {
        struct location location = *locator_find(symbolizer->locator, frame.pc, is_caller);
        uint64_t sp = frame.sp;

        if (count && frames[count - 1]->kind == SYMBOL_RUNTIME)
            undo_staged_call(symbolizer, &frame, &location);
        count = fold_handler(&handler, &location, frame.fp, count);
        frames[count++] = location.symbol;
        is_caller = location.rule.base != UNWIND_SIGNAL;
        *is_whole = location.rule.base == UNWIND_ROOT;
        location.rule = settle_search(symbolizer, &frame, location.rule);
        if (steps)
            note_step(steps, &frame, &location, frame.sp != sp);
        if (!unwind_step(&frame, location.rule) ||
            (location.rule.base == UNWIND_GUESS &&
             !locator_has_code(symbolizer->locator, frame.pc)))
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

    if (known && (!known->unnamed_epoch || known->unnamed_epoch == symbolizer->epoch))
        return &known->info;

    g_autofree char *name =
        symbolizer->managed->ops->find_type(symbolizer->managed, handle, &type.info);

    if (!name || (!strcmp(name, NAME_UNKNOWN) && !type.info.is_filler))
        type.unnamed_epoch = symbolizer->epoch;
    if (known && type.unnamed_epoch) {
        known->unnamed_epoch = type.unnamed_epoch;
        return &known->info;
    }
    if (!name)
        return NULL;
    if (g_hash_table_steal(symbolizer->types, key))
        g_ptr_array_add(symbolizer->replaced_types, known);
    type.info.name = g_string_chunk_insert_const(symbolizer->type_names, name);
    known = g_memdup2(&type, sizeof(type));
    g_hash_table_insert(symbolizer->types, key, known);
    return &known->info;
}
