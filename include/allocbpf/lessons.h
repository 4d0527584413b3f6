/* What the recorder teaches the kernel's stack walker: see docs/exact.md.
 *
 * It is a cache. A lesson is one word, so it is never seen half written, and any lesson may be
 * overwritten. One that is missing or wrong only sends the raw stack to the recorder again. */
#pragma once

#include <linux/types.h>

#define LESSON_BUCKET_BITS 18
#define LESSON_WAYS 4
#define LESSON_VALUE_BITS 28 /* the rest of the word is its key's tag */
#define MAX_LESSON_VALUE ((1U << LESSON_VALUE_BITS) - 1)

struct lesson_table {
    volatile __u64 buckets[1U << LESSON_BUCKET_BITS][LESSON_WAYS];
};

/* Every key depends on these, so changing one forgets what was taught under it. */
struct lesson_seeds {
    __u64 code;      /* changes when code is unloaded */
    __u64 transient; /* for stacks with code that any collection may free */
};

/* A rule's value: flags, then the CFA's offset and the distance from there down to the caller's
 * rbp, both in words. */
enum {
    RULE_FROM_SP = 1,
    RULE_FROM_BP = 2,
    RULE_MAY_END = 4, /* for some values of rsp, no frame from here on is shown */
    RULE_TRANSIENT = 8,
    RULE_CFA_SHIFT = 4,
    RULE_BP_SHIFT = 16,
    RULE_MAX_WORDS = 0xfff,
};

static inline __u64 lesson_mix(__u64 key, __u64 word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
    return key ^ key >> 32;
}

static inline __u64 lesson_key_of_rule(__u64 seed, __u64 pc)
{
    return lesson_mix(seed, pc);
}

static inline __u64 lesson_key_of_end(__u64 seed, __u64 pc, __u64 sp)
{
    return lesson_mix(lesson_key_of_rule(seed, pc), sp);
}

/* A stack's key starts as the code's seed, and takes in each frame from the innermost. */
static inline __u64 lesson_key_with_frame(__u64 key, __u64 pc, __u32 rule, __u64 transient_seed)
{
    return lesson_mix(key, rule & RULE_TRANSIENT ? pc + transient_seed : pc);
}

static inline __u64 lesson_bucket(__u64 key)
{
    return key >> (64 - LESSON_BUCKET_BITS);
}

/* 0 if there is none. */
static inline __u32 lesson_find(const struct lesson_table *table, __u64 key)
{
    for (int way = 0; way < LESSON_WAYS; way++) {
        __u64 rest = table->buckets[lesson_bucket(key)][way] ^ key << LESSON_VALUE_BITS;

        if (rest <= MAX_LESSON_VALUE)
            return (__u32)rest;
    }
    return 0;
}
