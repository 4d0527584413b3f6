/* The unwind cache: rules and whole stacks that the recorder has unwound, for the kernel's stack
 * walker.
 *
 * An entry is one word, so it is never seen half written, and any entry may be overwritten. One
 * that is missing or wrong only sends the raw stack to the recorder again. */
#pragma once

#include <linux/types.h>

#define UNWIND_BUCKET_BITS 18
#define UNWIND_WAYS 4
#define UNWIND_VALUE_BITS 28 /* the rest of the word is its key's tag */
#define MAX_UNWIND_VALUE ((1U << UNWIND_VALUE_BITS) - 1)

struct unwind_table {
    volatile __u64 buckets[1U << UNWIND_BUCKET_BITS][UNWIND_WAYS];
};

/* Every key depends on these, so changing one forgets the entries under it. */
struct unwind_seeds {
    __u64 code;      /* changes when code is unloaded */
    __u64 transient; /* for stacks with code that any collection may free */
};

/* A rule's value: flags, then the CFA's offset and the distance from there down to the caller's
 * FP, both in words. */
enum {
    RULE_FROM_SP = 1,
    RULE_FROM_FP = 2,
    RULE_MAY_END = 4, /* for some values of SP, no frame from here on is shown */
    RULE_TRANSIENT = 8,
    RULE_CFA_SHIFT = 4,
    RULE_FP_SHIFT = 16,
    RULE_MAX_WORDS = 0xfff,
};

static inline __u64 unwind_mix(__u64 key, __u64 word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
    return key ^ key >> 32;
}

static inline __u64 unwind_key_of_rule(__u64 seed, __u64 pc)
{
    return unwind_mix(seed, pc);
}

static inline __u64 unwind_key_of_end(__u64 seed, __u64 pc, __u64 sp)
{
    return unwind_mix(unwind_key_of_rule(seed, pc), sp);
}

/* A stack's key starts as the code's seed, and takes in each frame from the innermost. */
static inline __u64 unwind_key_with_frame(__u64 key, __u64 pc, __u32 rule, __u64 transient_seed)
{
    return unwind_mix(key, rule & RULE_TRANSIENT ? pc + transient_seed : pc);
}

static inline __u64 unwind_bucket(__u64 key)
{
    return key >> (64 - UNWIND_BUCKET_BITS);
}

/* 0 if there is none. */
static inline __u32 unwind_table_find(const struct unwind_table *table, __u64 key)
{
    for (int way = 0; way < UNWIND_WAYS; way++) {
        __u64 rest = table->buckets[unwind_bucket(key)][way] ^ key << UNWIND_VALUE_BITS;

        if (rest <= MAX_UNWIND_VALUE)
            return (__u32)rest;
    }
    return 0;
}
