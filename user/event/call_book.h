/* For those who produce calls: keeps each thread's open ones, and makes balanced events with stacks
 * of entries and exits, some of which may be missing. */
#pragma once

#include "catalog.h"

struct call_book;

/* `catalog` must outlive the result, which the caller owns. */
struct call_book *call_book_new(struct catalog *catalog, struct event_sink sink);
void call_book_free(struct call_book *book);

/* `event` is an EVENT_CALL without its stacks. An entry ends the open calls that are not above
 * `sp`, unless that is 0. An exit ends all up to its method's, and is dropped if there is none. */
void call_book_step(struct call_book *book, const struct event *event, uint32_t method,
                    uint64_t sp);

/* Ends all of the event's thread's. */
void call_book_end_thread(struct call_book *book, const struct event *event);

uint32_t call_book_stack(struct call_book *book, uint64_t thread);
