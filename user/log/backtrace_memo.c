#include "backtrace_memo.h"

#include <allocbpf/units.h>
#include <stddef.h>

#define ONES UINT64_C(0x0101010101010101)
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

/* Copies `count` numbers into the key, a word at a time, and returns its hash. 0 means that they
 * are too long, or too near the end. */
static uint64_t take_steps(struct backtrace_key *key, const struct cursor *records, uint64_t count)
{
    size_t most_words = at_most(cursor_left(records) / sizeof(uint64_t), MEMO_WORDS);
    uint64_t hash = key->first_method * MIXER;

    for (size_t i = 0; count; i++) {
        uint64_t word, bytes = sizeof(word);

        if (i == most_words)
            return 0;
        memcpy(&word, records->bytes + records->at + i * sizeof(word), sizeof(word));
        word = le64toh(word);

        uint64_t ends = ~word >> 7 & ONES; /* a 1 in the last byte of each number */
        uint64_t sums = ends * ONES;       /* in each byte, how many have ended by then */

        if (sums >> 56 >= count) {
            bytes = (uint64_t)__builtin_ctzll((sums + (0x80 - count) * ONES) & ONES << 7) / 8 + 1;
            word &= UINT64_MAX >> (64 - 8 * bytes);
            count = 0;
        } else {
            count -= sums >> 56;
        }
        key->steps[key->step_words++] = word;
        key->step_bytes += (uint32_t)bytes;
        hash = (hash ^ hash >> 32 ^ word) * MIXER;
    }
    return hash | 1;
}

static bool keys_equal(const struct backtrace_key *a, const struct backtrace_key *b)
{
    uint64_t difference = (a->generation ^ b->generation) | (a->first_method ^ b->first_method) |
                          (a->step_bytes ^ b->step_bytes);

    for (size_t i = 0; !difference && i < b->step_words; i++)
        difference = a->steps[i] ^ b->steps[i];
    return !difference;
}

struct backtrace_slot *backtrace_memo_find(struct backtrace_memo *memo, struct cursor *records,
                                           uint64_t *method, uint64_t generation)
{
    size_t start = records->at;
    uint64_t depth = cursor_uleb(records);
    struct backtrace_key key; /* not zeroed, which would take as long as all the rest */

    key.generation = generation;
    key.first_method = *method + (uint64_t)cursor_sleb(records);
    key.step_bytes = key.step_words = 0;

    uint64_t hash = depth && !records->failed ? take_steps(&key, records, depth - 1) : 0;
    struct backtrace_slot *slot = &memo->slots[(hash >> 40) % MEMO_SLOTS];

    if (hash && slot->stack && keys_equal(&slot->key, &key)) {
        records->at += key.step_bytes;
        *method = slot->last_method;
        return slot;
    }
    records->at = start;
    key.generation = hash ? generation : 0;
    memcpy(&slot->key, &key,
           offsetof(struct backtrace_key, steps) + key.step_words * sizeof(key.steps[0]));
    slot->stack = 0;
    return slot;
}
