/* Finds where a type is allocated when a loop keeps it from ever being sampled.
 *
 * A hardware watchpoint on one thread's pointer into its buffer sees every object, with its stack.
 * That is slow, so the kernel turns it off after a few objects, whatever has become of us, and
 * searches grow rarer. Where there are no watchpoints, nothing is found. */
#pragma once

#include "alloc_records.h"

#include <stdint.h>

struct site_search;

struct site_search_options {
    int program_fd;
    unsigned target;
    /* The target's, in the BPF program. */
    struct bump_history *history;
    volatile __u64 *wanted_after_ns, *handled_ns;
};

/* The caller owns the result. */
struct site_search *site_search_new(const struct site_search_options *options);
void site_search_free(struct site_search *search);

/* Ends the last search and starts one, unless it is too soon. */
void site_search_start(struct site_search *search, uint32_t tid, uint64_t pointer_address);

/* For objects of threads that have ended: asks for the next new thread, unless it is too soon. */
void site_search_want_thread(struct site_search *search);

/* Searches that thread's first buffer, and lets it go on. */
void site_search_take_thread(struct site_search *search, const struct thread_record *record,
                             uint64_t pointer_address);

/* Takes the stack of a RECORD_BUMP, and gives the one that its type and size belong to, or 0. */
uint32_t site_search_shift(struct site_search *search, uint32_t stack);

/* Gives the watchpoint back once its search is over: a thread has only four. */
void site_search_tick(struct site_search *search);
