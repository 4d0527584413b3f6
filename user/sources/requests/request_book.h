/* From the requests that were seen to estimates of all. No I/O. See docs/internals/requests.md. */
#pragma once

#include "catalog.h"
#include "flow/request_labels.h"

#define SLOWEST_WITH_TRACES 3 /* of each route, at each flush */

struct request_book;

/* A time in which every request's beginning was seen. */
struct request_interval {
    uint64_t number; /* from 1 */
    uint64_t length_ns;
    uint64_t gap_before_ns, gap_after_ns;
};

/* What a request is doing. */
struct request_place {
    enum request_part part;
    uint32_t stack;
};

/* `catalog` must outlive the result, which the caller owns. */
struct request_book *request_book_new(uint32_t pid, struct catalog *catalog,
                                      struct event_sink sink);
void request_book_free(struct request_book *book);

/* These four may come in any order for one request. */
void request_book_begin(struct request_book *book, uint64_t key, const struct record_header *header,
                        uint64_t interval);
void request_book_name(struct request_book *book, uint64_t key, const struct request_text *text);
void request_book_add_time(struct request_book *book, uint64_t key, struct request_place place,
                           uint64_t ns);
/* With a time of 0, that is not known, and others of its connection stand for it. */
void request_book_end(struct request_book *book, uint64_t key, uint64_t time_ns,
                      bool is_unfinished);

/* After the beginnings of all its requests, and in order. */
void request_book_close(struct request_book *book, const struct request_interval *interval);

/* Emits what is known of the requests of closed intervals. */
void request_book_flush(struct request_book *book, uint64_t time_ns);
