/* The kernel's stack walker. It knows only what is in the unwind cache: see unwind_table.h. */
#pragma once

#include "probe.bpf.h"

#include <allocbpf/unwind_table.h>

#define PART_WORDS 128 /* one read serves many frames */
#define PARTS 1024
#define FRAMES_IN_A_TURN 4
#define MAX_TURNS 1024

struct unwind_table unwind_cache;

/* A BPF stack has no room for one, and a CPU's own would not do, as a program can be preempted. So
 * a thread takes one by its id, and sends the raw stack if another has it. */
struct stack_part {
    __u64 is_taken, words[PART_WORDS];
};

MAP(ARRAY, PARTS, __u32, struct stack_part) stack_parts SEC(".maps");

struct walk {
    __u64 pc, sp, fp;
    struct unwind_seeds seeds;
    __u64 key, has_ended;
    __u64 part_address;
    struct stack_part *part;
};

/* A read that fails gives zeros, for which there is no rule. */
static __always_inline __u64 stack_word(struct walk *walk, __u64 address)
{
    __u64 index = (address - walk->part_address) / sizeof(__u64);

    if (index >= PART_WORDS) {
        walk->part_address = address;
        bpf_probe_read_user(walk->part->words, sizeof(walk->part->words), (const void *)address);
        index = 0;
    }
    barrier_var(index);
    return walk->part->words[index % PART_WORDS];
}

/* Returns true at the last. */
static __always_inline bool walk_frame(struct walk *walk)
{
    __u32 rule = unwind_table_find(&unwind_cache, unwind_key_of_rule(walk->seeds.code, walk->pc));

    walk->key = unwind_key_with_frame(walk->key, walk->pc, rule, walk->seeds.transient);
    if (rule & RULE_MAY_END &&
        unwind_table_find(&unwind_cache, unwind_key_of_end(walk->seeds.code, walk->pc, walk->sp))) {
        walk->has_ended = true;
        return 1;
    }
    if (!(rule & (RULE_FROM_SP | RULE_FROM_FP)))
        return 1;

    __u64 cfa_words = rule >> RULE_CFA_SHIFT & RULE_MAX_WORDS, fp_words = rule >> RULE_FP_SHIFT;

    walk->sp = (rule & RULE_FROM_FP ? walk->fp : walk->sp) + cfa_words * sizeof(__u64);
    if (fp_words)
        walk->fp = stack_word(walk, walk->sp - fp_words * sizeof(__u64));
    walk->pc = stack_word(walk, walk->sp - sizeof(__u64));
    return 0;
}

/* In a copy, so that from frame to frame the walk stays in registers. */
static long walk_frames(__u32 turn UNUSED, void *context)
{
    struct walk walk = *(struct walk *)context;
    bool is_over = false;

#pragma clang loop unroll(full)
    for (int i = 0; i < FRAMES_IN_A_TURN && !is_over; i++)
        is_over = walk_frame(&walk);
    *(struct walk *)context = walk;
    return is_over;
}

/* The cached id of the current thread's stack, or 0. */
__noinline __u32 walk_stack(const struct unwind_seeds *seeds, __u64 pc, __u64 sp, __u64 fp)
{
    __u32 index = (__u32)bpf_get_current_pid_tgid() % PARTS;
    struct stack_part *part = bpf_map_lookup_elem(&stack_parts, &index);

    if (!seeds || !part || __sync_lock_test_and_set(&part->is_taken, true))
        return 0;

    struct walk walk = {pc, sp, fp, *seeds, seeds->code, .part = part};

    bpf_loop(MAX_TURNS, walk_frames, &walk, 0);
    part->is_taken = false;
    return walk.has_ended ? unwind_table_find(&unwind_cache, walk.key) : 0;
}
