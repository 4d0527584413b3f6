/* The native blocks that are held, and what they stand for. No I/O. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

struct block {
    uint64_t address, bytes;
    uint32_t stack, labels, interval;
    bool is_mapped; /* every such block is seen */
    float draw;     /* the book's: in [0, 1) */
};

struct block_book;

/* The caller owns the result. */
struct block_book *block_book_new(void);
void block_book_free(struct block_book *book);

/* Replaces any at its address. Returns the book's copy, for the caller to give a stack; or NULL if
 * it is left out, as small ones are by chance once there are very many. */
struct block *block_book_add(struct block_book *book, struct block block);
void block_book_remove(struct block_book *book, uint64_t address);
void block_book_keep_if(struct block_book *book, bool (*keeps)(void *, const struct block *),
                        void *context);

struct block_weights {
    const GArray *gaps;    /* double, by interval: the time that it stands for beside its own */
    bool has_growth;       /* some blocks were missed, and the allocator's own count is known */
    uint64_t growth_bytes; /* by that, without mapped blocks */
    uint32_t unknown_stack;
};

/* Emits an EVENT_NATIVE like `like` for each stack whose figures have changed: by anything at all
 * if `is_last`, and else by a hundredth. */
void block_book_report(struct block_book *book, const struct block_weights *weights,
                       const struct event *like, struct event_sink sink, bool is_last);
