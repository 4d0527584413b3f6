/* Finds where a type is allocated when a loop keeps it from ever being sampled.
 *
 * A hardware watchpoint on one thread's pointer into its buffer sees every object, with its stack.
 * That is slow, so the kernel turns it off after a few objects, whatever has become of us, and
 * searches grow rarer. Where there are no watchpoints, nothing is found. */
#pragma once

#include "alloc_records.h"
#include "source.h"
#include "watchpoint.h"

struct site_search {
    const struct source_state *state;
    struct search_state *shared; /* with the BPF programs */
    struct watchpoint watchpoint;
    uint32_t last_stack;
    uint64_t pause_ns, next_ns;
};

void site_search_init(struct site_search *search, const struct source_state *state);
void site_search_clear(struct site_search *search);

/* Ends the last search and starts one, unless it is too soon. */
void site_search_start(struct site_search *search, uint32_t tid, uint64_t context);

/* For objects of threads that have ended: asks for the next new thread, unless it is too soon. */
void site_search_want_thread(struct site_search *search);

/* Searches that thread's first buffer, and lets it go on. */
void site_search_take_thread(struct site_search *search, const struct thread_record *record);

/* Takes the stack of a RECORD_BUMP, and gives the one that its type and size belong to, or 0. */
uint32_t site_search_shift(struct site_search *search, uint32_t stack);

/* Gives the watchpoint back once its search is over: a thread has only four. */
void site_search_tick(struct site_search *search);
