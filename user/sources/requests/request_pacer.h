/* A thread that arms the breakpoints at the beginning and the end of a request in intervals, within
 * a budget, and that looks for the ends that those miss. */
#pragma once

#include "end_checks.h"
#include "request_book.h"
#include "trap_places.h"

struct request_pacer;

/* Returns with both armed, or returns NULL and sets errno. `places` must outlive the result, which
 * the caller owns. */
struct request_pacer *request_pacer_start(const struct source_state *state,
                                          struct trap_places *places);

/* Closes the last interval, and takes out the requests that are still in flight. */
void request_pacer_stop(struct request_pacer *pacer);
void request_pacer_free(struct request_pacer *pacer);

/* The next of each that has come about, which the caller frees; or NULL. */
struct request_interval *request_pacer_take_interval(struct request_pacer *pacer);
struct found_end *request_pacer_take_end(struct request_pacer *pacer);

/* The errno with which the breakpoints could not be set for an interval; or 0. */
int request_pacer_error(const struct request_pacer *pacer);
