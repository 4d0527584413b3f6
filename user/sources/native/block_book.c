#include "block_book.h"

#include "word_keys.h"

#include <math.h>

#define MAX_BLOCKS 50000
#define LEAST_TRUSTED_SAMPLES 5
#define NOTABLE_CHANGE 0.01

struct stack_sums {
    struct event_native told; /* in all so far */
    double bytes, count;      /* of its blocks that were seen */
    double gap_bytes, gap_count;
    uint64_t samples;
};

struct block_book {
    GHashTable *blocks; /* by address */
    GHashTable *sums;   /* by labels and stack */
    double sure_bytes;  /* a smaller block is kept by the share of this that it has */
};

struct block_book *block_book_new(void)
{
    const struct block_book book = {g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                                    g_hash_table_new_full(hash_word, NULL, NULL, g_free), 1};

    return g_memdup2(&book, sizeof(book));
}

void block_book_free(struct block_book *book)
{
    if (!book)
        return;
    g_hash_table_unref(book->blocks);
    g_hash_table_unref(book->sums);
    g_free(book);
}

static bool is_drawn(void *book, const struct block *block)
{
    return block->draw * ((const struct block_book *)book)->sure_bytes < (double)block->bytes;
}

void block_book_keep_if(struct block_book *book, bool (*keeps)(void *, const struct block *),
                        void *context)
{
    GHashTableIter each;

    g_hash_table_iter_init(&each, book->blocks);
    for (void *block; g_hash_table_iter_next(&each, NULL, &block);) {
        if (!keeps(context, block))
            g_hash_table_iter_remove(&each);
    }
}

struct block *block_book_add(struct block_book *book, struct block block)
{
    block_book_remove(book, block.address);
    while (g_hash_table_size(book->blocks) >= MAX_BLOCKS) {
        book->sure_bytes *= 2;
        block_book_keep_if(book, is_drawn, book);
    }
    block.draw = (float)g_random_double_range(0x1p-24, 1);
    if (!is_drawn(book, &block))
        return NULL;

    struct block *own = g_memdup2(&block, sizeof(block));

    g_hash_table_insert(book->blocks, GSIZE_TO_POINTER(block.address), own);
    return own;
}

void block_book_remove(struct block_book *book, uint64_t address)
{
    g_hash_table_remove(book->blocks, GSIZE_TO_POINTER(address));
}

static struct stack_sums *sums_of(const struct block_book *book, uint32_t labels, uint32_t stack)
{
    return find_or_add_word(book->sums, (uint64_t)labels << 32 | stack, sizeof(struct stack_sums));
}

/* Returns the bytes that were seen, without the mapped ones. */
static double add_up(const struct block_book *book, const GArray *gaps)
{
    double seen_bytes = 0;
    GHashTableIter each;

    g_hash_table_iter_init(&each, book->sums);
    for (struct stack_sums *sums; g_hash_table_iter_next(&each, NULL, (void **)&sums);)
        *sums = (struct stack_sums){sums->told};
    g_hash_table_iter_init(&each, book->blocks);
    for (struct block *block; g_hash_table_iter_next(&each, NULL, (void **)&block);) {
        struct stack_sums *sums = sums_of(book, block->labels, block->stack);
        double count = MAX(book->sure_bytes / (double)block->bytes, 1);
        double bytes = count * (double)block->bytes;
        double gap = !block->is_mapped && block->interval < gaps->len
                         ? g_array_index(gaps, double, block->interval)
                         : 0;

        sums->bytes += bytes;
        sums->count += count;
        sums->gap_bytes += gap * bytes;
        sums->gap_count += gap * count;
        sums->samples += count > 1 || gap > 0;
        seen_bytes += block->is_mapped ? 0 : bytes;
    }
    return seen_bytes;
}

/* Probes slow a busy loop many times over, so time says little of what the gaps have had. The
 * allocator's count does. A stack with few samples gets no more than its time gives it. */
struct factors {
    double trusted, others, unknown_bytes;
};

static struct factors factors_for(const struct block_book *book, double missed_bytes)
{
    double trusted_bytes = 0, other_bytes = 0;
    GHashTableIter each;

    g_hash_table_iter_init(&each, book->sums);
    for (struct stack_sums *sums; g_hash_table_iter_next(&each, NULL, (void **)&sums);)
        *(sums->samples >= LEAST_TRUSTED_SAMPLES ? &trusted_bytes : &other_bytes) +=
            sums->gap_bytes;

    double factor = missed_bytes / MAX(trusted_bytes + other_bytes, 1);

    if (factor <= 1)
        return (struct factors){factor, factor};
    missed_bytes -= other_bytes;
    return trusted_bytes ? (struct factors){missed_bytes / trusted_bytes, 1}
                         : (struct factors){1, 1, missed_bytes};
}

void block_book_report(struct block_book *book, const struct block_weights *weights,
                       const struct event *like, struct event_sink sink, bool is_last)
{
    double seen_bytes = add_up(book, weights->gaps);
    struct factors factors =
        weights->has_growth ? factors_for(book, MAX((double)weights->growth_bytes - seen_bytes, 0))
                            : (struct factors){1, 1};
    struct event event = *like;
    GHashTableIter each;
    void *key = NULL;

    sums_of(book, 0, weights->unknown_stack)->bytes += factors.unknown_bytes;
    g_hash_table_iter_init(&each, book->sums);
    for (struct stack_sums *sums; g_hash_table_iter_next(&each, &key, (void **)&sums);) {
        double factor = sums->samples >= LEAST_TRUSTED_SAMPLES ? factors.trusted : factors.others;
        struct event_native now = {(uint32_t)GPOINTER_TO_SIZE(key),
                                   (uint64_t)llround(sums->bytes + factor * sums->gap_bytes),
                                   (uint64_t)llround(sums->count + factor * sums->gap_count),
                                   sums->samples};
        struct event_native *told = &sums->told;

        if (fabs((double)now.bytes - (double)told->bytes) >
            (is_last ? 0 : NOTABLE_CHANGE * (double)told->bytes)) {
            event.native =
                (struct event_native){now.stack, now.bytes - told->bytes, now.count - told->count,
                                      now.samples - told->samples};
            event.labels = (uint32_t)(GPOINTER_TO_SIZE(key) >> 32);
            event_emit(sink, &event);
            *told = now;
        }
        if (!told->bytes)
            g_hash_table_iter_remove(&each);
    }
}
