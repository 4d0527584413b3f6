/* The kernel's stack walker. It knows only what the recorder has taught it: see lessons.h. */
#pragma once

#include "probe.bpf.h"

#define WINDOW_WORDS 32 /* one read serves several frames; a BPF stack has no room for more */

struct lesson_table lessons;

struct walk {
    __u64 pc, sp, bp;
    struct lesson_seeds seeds;
    __u64 key, has_ended;
    __u64 window_address, window[WINDOW_WORDS];
};

/* A read that fails gives zeros, for which there is no rule. */
static __always_inline __u64 stack_word(struct walk *walk, __u64 address)
{
    __u64 index = (address - walk->window_address) / sizeof(__u64);

    if (index >= WINDOW_WORDS) {
        walk->window_address = address;
        bpf_probe_read_user(walk->window, sizeof(walk->window), (const void *)address);
        index = 0;
    }
    barrier_var(index);
    return walk->window[index % WINDOW_WORDS];
}

static long walk_frame(__u32 depth, void *context)
{
    struct walk *walk = context;
    __u32 rule = lesson_find(&lessons, lesson_key_of_rule(walk->seeds.code, walk->pc));

    (void)depth;
    walk->key = lesson_key_with_frame(walk->key, walk->pc, rule, walk->seeds.transient);
    if (rule & RULE_MAY_END &&
        lesson_find(&lessons, lesson_key_of_end(walk->seeds.code, walk->pc, walk->sp))) {
        walk->has_ended = true;
        return 1;
    }
    if (!(rule & (RULE_FROM_SP | RULE_FROM_BP)))
        return 1;

    __u64 cfa_words = rule >> RULE_CFA_SHIFT & RULE_MAX_WORDS, bp_words = rule >> RULE_BP_SHIFT;

    walk->sp = (rule & RULE_FROM_BP ? walk->bp : walk->sp) + cfa_words * sizeof(__u64);
    if (bp_words)
        walk->bp = stack_word(walk, walk->sp - bp_words * sizeof(__u64));
    walk->pc = stack_word(walk, walk->sp - sizeof(__u64));
    return 0;
}

/* The id that was taught for the current thread's stack, or 0. */
__noinline __u32 walk_stack(const struct lesson_seeds *seeds, __u64 pc, __u64 sp, __u64 bp)
{
    if (!seeds)
        return 0;

    struct walk walk = {pc, sp, bp, *seeds, seeds->code};

    bpf_loop(MAX_WALK_STEPS, walk_frame, &walk, 0);
    return walk.has_ended ? lesson_find(&lessons, walk.key) : 0;
}
