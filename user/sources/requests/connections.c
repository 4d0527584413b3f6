#include "connections.h"

#include "requests_records.h"
#include "word_keys.h"

#include <allocbpf/units.h>
#include <math.h>

#define LIFE_NS (60 * NS_PER_S) /* without a request that is seen */
#define MAX_CONNECTIONS 200000  /* for that long */
#define MAX_ASKED 256           /* at a time */
#define UNSEEN_NS (500 * NS_PER_MS)
#define STREAK_OF_ONE_ROUTE 8
#define STREAK_AFTER_OTHERS 1000
#define LASTING_INTERVALS 4
#define LEAST_CHANCE 0.01 /* that an interval sees a connection */
#define MOST_OWED 2.0     /* for each that an interval has counted */
#define MOST_OF_ITS_TIME 1.5
/* A count that has grown by more is that of another connection with the same number. */
#define MAX_REQUESTS_PER_S 200000

struct connection {
    double counted; /* the ordinal up to which its requests have been counted */
    uint64_t seen_ns, object;
    uint64_t asked_ns;
    uint64_t begun_in, counted_in; /* intervals */
    double unseen_ns;              /* how long it may go on after that one without being seen */
    bool may_go_on;                /* and those requests have yet to be counted */
    unsigned intervals;            /* that have seen it */
    double first_before;           /* the first ordinal in the last of those */
    double per_ns;                 /* its requests, from the one before to that */

    /* Its requests before the first of those, what they were taken for, and the gap there. */
    double early, early_guess;
    uint64_t first_gap_ns;

    struct route *route; /* of its last requests, */
    unsigned streak;     /* and how many those are */
    bool has_had_others, has_one_route;

    /* Of its requests in that interval. */
    uint32_t count, first, last;
    uint64_t least_ns;
    double count_each;
};

struct connections {
    GHashTable *all; /* by the first part of a key */
    key_reader *read_key;
    void *context;

    uint32_t newest; /* the first part of a key, or 0 */
    double owed;     /* connections that no request has stood for yet */
};

struct connections *connections_new(key_reader *read_key, void *context)
{
    const struct connections connections = {g_hash_table_new_full(hash_word, NULL, NULL, g_free),
                                            read_key, context};

    return g_memdup2(&connections, sizeof(connections));
}

void connections_free(struct connections *connections)
{
    g_hash_table_unref(connections->all);
    g_free(connections);
}

static struct connection *connection_of(struct connections *connections, uint64_t key)
{
    return find_or_add_word(connections->all, key >> KEY_CONNECTION_SHIFT,
                            sizeof(struct connection));
}

void connections_note_beginning(struct connections *connections, uint64_t key, uint64_t object,
                                uint64_t interval)
{
    struct connection *connection = connection_of(connections, key);

    connection->object = object;
    connection->begun_in = interval;
}

static void add_request(struct connection *connection, const struct sighted_request *request)
{
    uint32_t ordinal = (uint32_t)request->key;

    connection->first = connection->count ? MIN(connection->first, ordinal) : ordinal;
    connection->last = connection->count ? MAX(connection->last, ordinal) : ordinal;
    connection->least_ns =
        connection->count ? MIN(connection->least_ns, request->length_ns) : request->length_ns;
    connection->count++;
    if (request->route && request->route != connection->route) {
        connection->has_had_others |= connection->route != NULL;
        connection->route = request->route;
        connection->streak = 0;
    }
    connection->streak += request->route != NULL;
}

/* One that lasts stands for no others, so if it began in a gap, its ordinals count for that gap. */
static void count_beginning(struct connection *connection)
{
    if (connection->early <=
        MOST_OF_ITS_TIME * connection->per_ns * (double)connection->first_gap_ns)
        connection->counted -= connection->early - connection->early_guess;
}

/* A new connection also stands for those that come and go in the gaps, so it gets half of each gap
 * at the interval's rate. Its next interval, if it has one, makes good what that was off by. */
static void count_interval(struct connection *connection, const struct request_interval *interval,
                           uint64_t time_ns)
{
    double since_ns = (double)(time_ns - MIN(connection->seen_ns, time_ns));
    double reached = connection->last;
    bool is_new =
        !connection->seen_ns || fabs(reached - connection->counted) >
                                    MAX_REQUESTS_PER_S * (1 + since_ns / (double)NS_PER_S);

    connection->per_ns = is_new ? connection->count / (double)MAX(interval->length_ns, 1)
                                : (connection->first - connection->first_before) / MAX(since_ns, 1);
    connection->unseen_ns =
        (double)interval->gap_after_ns /
        CLAMP(connection->per_ns * (double)interval->length_ns, LEAST_CHANCE, 1);
    connection->may_go_on = interval->gap_after_ns && !is_new;
    connection->intervals = is_new ? 1 : connection->intervals + 1;
    connection->first_before = connection->first;
    if (is_new) {
        connection->first_gap_ns = interval->gap_before_ns;
        connection->early = connection->first - 1;
        connection->early_guess = connection->per_ns * (double)interval->gap_before_ns / 2;
        connection->counted = connection->early - connection->early_guess;
        reached += connection->per_ns * (double)interval->gap_after_ns / 2;
    } else if (connection->intervals == LASTING_INTERVALS) {
        count_beginning(connection);
    }

    double more = MAX(reached - connection->counted, 0);

    /* A slow route is seldom seen, but it is enough that there was time for that many of it. */
    connection->has_one_route =
        connection->streak >=
            (connection->has_had_others ? STREAK_AFTER_OTHERS : STREAK_OF_ONE_ROUTE) ||
        (connection->route && !connection->has_had_others && !is_new &&
         (more - connection->count) * (double)connection->least_ns <= MOST_OF_ITS_TIME * since_ns);
    connection->count_each = more / connection->count;
    connection->counted += more;
    connection->seen_ns = time_ns;
    connection->counted_in = interval->number;
}

static uint32_t number_of(const struct sighted_request *request)
{
    return (uint32_t)(request->key >> KEY_CONNECTION_SHIFT);
}

static bool is_newer(const struct sighted_request *request, uint32_t than)
{
    return !than || (int32_t)(number_of(request) - than) > 0;
}

/* Traps slow down callers that wait for each answer, so an interval has too few. Where each request
 * has a connection of its own, the connections' numbers tell how many there were. */
static void count_single_uses(struct connections *connections, struct sighted_request *requests,
                              unsigned count, bool has_gap)
{
    uint32_t before = connections->newest;
    bool are_single = before && has_gap;
    double counted = 0;

    for (unsigned i = 0; i < count; i++) {
        if (!is_newer(&requests[i], before))
            continue;
        are_single &= (uint32_t)requests[i].key == 1;
        counted += requests[i].count;
        if (is_newer(&requests[i], connections->newest))
            connections->newest = number_of(&requests[i]);
    }
    if (!are_single || counted <= 0)
        return;
    connections->owed = MIN(connections->owed + (connections->newest - before) / 2.0 - counted,
                            MOST_OWED * counted);

    double factor = 1 + MAX(connections->owed, 0) / counted;

    connections->owed = MIN(connections->owed, 0);
    for (unsigned i = 0; i < count; i++)
        requests[i].count *= is_newer(&requests[i], before) ? factor : 1;
}

void connections_count(struct connections *connections, const struct request_interval *interval,
                       struct sighted_request *requests, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        connection_of(connections, requests[i].key)->count = 0;
    for (unsigned i = 0; i < count; i++)
        add_request(connection_of(connections, requests[i].key), &requests[i]);
    for (struct sighted_request *request = requests; request < requests + count; request++) {
        struct connection *connection = connection_of(connections, request->key);

        if (connection->counted_in != interval->number)
            count_interval(connection, interval, request->begin_ns);
        request->count = connection->count_each;
        request->has_own_count = connection->has_one_route && request->route == connection->route;
    }
    count_single_uses(connections, requests, count, interval->gap_before_ns);
}

void connections_give_back(struct connections *connections, uint64_t key, double count)
{
    connection_of(connections, key)->counted -= count;
}

/* One that has gone gets half of the time in which it can have ended. */
static struct unseen_requests ask(const struct connections *connections, uint64_t id,
                                  struct connection *connection, uint64_t time_ns)
{
    uint64_t key = connections->read_key(connections->context, connection->object);
    uint64_t known_ns = MIN(MAX(connection->seen_ns, connection->asked_ns), time_ns);
    bool is_there = key >> KEY_CONNECTION_SHIFT == id;
    double more = is_there ? MAX((uint32_t)key - 1.0 - connection->counted, 0)
                           : connection->per_ns *
                                 MIN(connection->unseen_ns, (double)(time_ns - known_ns)) / 2;

    connection->counted += more;
    connection->asked_ns = time_ns;
    connection->may_go_on = is_there && more > 0;
    return (struct unseen_requests){connection->has_one_route ? connection->route : NULL, more,
                                    !is_there};
}

void connections_count_unseen(struct connections *connections, uint64_t time_ns, bool is_last,
                              void (*add)(void *context, struct unseen_requests unseen),
                              void *context)
{
    uint64_t life_ns = g_hash_table_size(connections->all) > MAX_CONNECTIONS ? NS_PER_S : LIFE_NS;
    unsigned left = is_last ? MAX_CONNECTIONS : MAX_ASKED;
    GHashTableIter each;
    void *id = NULL;

    g_hash_table_iter_init(&each, connections->all);
    for (struct connection *connection; g_hash_table_iter_next(&each, &id, (void **)&connection);) {
        if (connection->begun_in > connection->counted_in)
            continue;
        if (left && connection->may_go_on &&
            (is_last || time_ns >= connection->seen_ns + UNSEEN_NS)) {
            add(context, ask(connections, GPOINTER_TO_SIZE(id), connection, time_ns));
            left--;
        }
        if (time_ns > connection->seen_ns + life_ns)
            g_hash_table_iter_remove(&each);
    }
}
