/* The ordinals of a connection's requests say how many it has had while none was seen. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct route;

/* A time in which every request's beginning was seen. */
struct request_interval {
    uint64_t number; /* from 1 */
    uint64_t length_ns;
    uint64_t gap_before_ns, gap_after_ns;
};

/* A request of an interval. */
struct sighted_request {
    uint64_t key, begin_ns, length_ns; /* the last is 0 if it has not ended */
    struct route *route;               /* NULL if it is not known yet */

    /* connections_count sets these. */
    double count;       /* its part of all that its connection has had since the last interval */
    bool has_own_count; /* as far as is known, those all had its route */
};

/* The key of the request that a connection's object serves or waits for, if it is still there. */
typedef uint64_t key_reader(void *context, uint64_t object);

/* The caller owns the result. */
struct connections *connections_new(key_reader *read_key, void *context);
void connections_free(struct connections *connections);

void connections_note_beginning(struct connections *connections, uint64_t key, uint64_t object,
                                uint64_t interval);

/* Takes all of an interval's requests. Intervals come in order. */
void connections_count(struct connections *connections, const struct request_interval *interval,
                       struct sighted_request *requests, unsigned count);

/* What a request was counted for goes to the next of its connection. */
void connections_give_back(struct connections *connections, uint64_t key, double count);

struct unseen_requests {
    struct route *route; /* NULL if it is not known */
    double count;
    bool is_guessed; /* their connection had gone before it was asked */
};

/* A connection may never be seen again, so those that have not been lately are asked how many they
 * have had since. Those that have long ended are dropped.
 */
void connections_count_unseen(struct connections *connections, uint64_t time_ns, bool is_last,
                              void (*add)(void *context, struct unseen_requests unseen),
                              void *context);
