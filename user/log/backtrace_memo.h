/* A log spells out a stack for each object, and mostly one that it has spelled before. Finding
 * those bytes again is several times quicker than decoding them and looking up each frame. */
#pragma once

#include <allocbpf/cursor.h>

#define MEMO_WORDS 16
#define MEMO_SLOTS 16384 /* a compiler has about so many stacks in use at a time */

struct backtrace_key {
    uint64_t generation;   /* of the names, from 1; 0 if this is no key */
    uint64_t first_method; /* the other frames are steps from it */
    uint32_t step_bytes, step_words;
    uint64_t steps[MEMO_WORDS];
};

struct backtrace_slot {
    struct backtrace_key key;
    uint64_t last_method;
    uint32_t stack;
};

struct backtrace_memo {
    struct backtrace_slot slots[MEMO_SLOTS];
};

/* `records` stands at a backtrace, which follows the method `*method`. If it is known, both move
 * past it and the result has a stack. If not, the result has none, and the caller may fill it in.
 */
struct backtrace_slot *backtrace_memo_find(struct backtrace_memo *memo, struct cursor *records,
                                           uint64_t *method, uint64_t generation);
