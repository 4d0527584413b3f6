/* Adds up the fates of single objects, so that a collection takes few events. */
#pragma once

#include <allocbpf/event.h>

struct fate_book;

/* The caller owns the result. */
struct fate_book *fate_book_new(void);
void fate_book_free(struct fate_book *book);

/* An EVENT_FATE. */
void fate_book_add(struct fate_book *book, const struct event *event);

/* Emits the sums as they were begun, and empties the book. */
void fate_book_flush(struct fate_book *book, struct event_sink sink);
