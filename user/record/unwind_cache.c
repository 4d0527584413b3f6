#include "unwind_cache.h"

#define WORD_BYTES 8

static uint64_t new_seed(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}

struct unwind_seeds unwind_cache_new_seeds(void)
{
    return (struct unwind_seeds){new_seed(), new_seed()};
}

void unwind_cache_note(volatile struct unwind_seeds *seeds, const struct record_header *record)
{
    if (record->kind == RECORD_GC)
        seeds->transient = new_seed();
    else if (record->kind == RECORD_UNLOAD)
        seeds->code = new_seed();
}

/* It takes the place of the same key's entry, or of none, or else of any. */
static void store(struct unwind_table *table, uint64_t key, uint32_t value)
{
    volatile __u64 *bucket = table->buckets[unwind_bucket(key)];
    uint64_t tag = key << UNWIND_VALUE_BITS;
    int way = 0;

    while (way < UNWIND_WAYS && bucket[way] && (bucket[way] ^ tag) > MAX_UNWIND_VALUE)
        way++;
    bucket[way < UNWIND_WAYS ? way : g_random_int_range(0, UNWIND_WAYS)] = tag | value;
}

static bool is_in_words(int64_t bytes)
{
    return bytes >= 0 && bytes % WORD_BYTES == 0 && bytes / WORD_BYTES <= RULE_MAX_WORDS;
}

/* How the walker gets to the caller, or 0 if it cannot. */
static uint32_t way_out(const struct stack_step *step)
{
    if (!step->is_plain || !is_in_words(step->cfa_offset) ||
        !is_in_words(-(int64_t)step->fp_offset))
        return 0;
    return (step->is_from_fp ? RULE_FROM_FP : RULE_FROM_SP) |
           (uint32_t)step->cfa_offset / WORD_BYTES << RULE_CFA_SHIFT |
           (uint32_t)-step->fp_offset / WORD_BYTES << RULE_FP_SHIFT;
}

void unwind_cache_add_stack(struct unwind_table *table, struct unwind_seeds seeds,
                            const GArray *steps, uint32_t stack)
{
    uint64_t key = seeds.code;

    for (guint i = 0; i < steps->len && stack <= MAX_UNWIND_VALUE; i++) {
        const struct stack_step *step = &g_array_index(steps, struct stack_step, i);
        uint64_t rule_key = unwind_key_of_rule(seeds.code, step->pc);
        uint32_t rule = way_out(step);
        bool is_last = i + 1 == steps->len;

        if (!rule && !is_last)
            return;
        rule |= step->is_transient ? RULE_TRANSIENT : 0;
        rule |= is_last ? RULE_MAY_END : unwind_table_find(table, rule_key) & RULE_MAY_END;
        store(table, rule_key, rule);
        key = unwind_key_with_frame(key, step->pc, rule, seeds.transient);
        if (is_last) {
            store(table, unwind_key_of_end(seeds.code, step->pc, step->sp), true);
            store(table, key, stack);
        }
    }
}
