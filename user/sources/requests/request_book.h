/* From the requests that were seen to estimates of all. No I/O. See docs/internals/requests.md. */
#pragma once

#include "catalog.h"
#include "connections.h"
#include "flow/request_labels.h"
#include "requests_records.h"

#define SLOWEST_WITH_TRACES 3 /* of each route, at each flush */

struct request_book;

/* What a request is doing. */
struct request_place {
    enum request_part part;
    uint32_t stack;
};

enum request_end {
    END_SEEN,
    END_OF_RUN, /* it has been running all the time, whatever the samples say */
    END_OF_RECORDING,
};

struct request_book_options {
    uint32_t pid;
    struct catalog *catalog;
    struct event_sink sink;
    key_reader *read_key;
    void *context;
};

/* The caller owns the result. */
struct request_book *request_book_new(const struct request_book_options *options);
void request_book_free(struct request_book *book);

/* These four may come in any order for one request. `connection` is for read_key. */
void request_book_begin(struct request_book *book, uint64_t key,
                        const struct request_begin_record *record, uint64_t connection);
void request_book_name(struct request_book *book, uint64_t key, const struct request_text *text);
void request_book_add_time(struct request_book *book, uint64_t key, struct request_place place,
                           uint64_t ns);
/* With a time of 0, that is not known, and others of its connection stand for it. */
void request_book_end(struct request_book *book, uint64_t key, uint64_t time_ns,
                      enum request_end end);

/* After the beginnings of all its requests, and in order. */
void request_book_close(struct request_book *book, const struct request_interval *interval);

/* Emits what is known of the requests of closed intervals. */
void request_book_flush(struct request_book *book, uint64_t time_ns, bool is_last);
