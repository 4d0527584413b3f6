#include "request_book.h"

#include "word_keys.h"

#include <allocbpf/units.h>
#include <math.h>

#define MAX_PLACES 256 /* of one request */
#define MAX_ROUTES 10000
#define OTHER_ROUTES "[other routes]"
#define FLUSHES_HELD 2
#define MAX_MIXED_FACTOR 1.25
#define MIX_DECAY 0.8           /* for each flush */
#define ROUND_TRIP_NS NS_PER_MS /* about what a caller adds to a request */

/* Requests whose connections' counts are shared among them, by the time that each stands for. */
struct stratum {
    double counted, timed;
};

struct route {
    struct stratum own;   /* of the connections that have no other route, in this flush */
    struct stratum mixed; /* of the others */
    double slowed;        /* its recent requests on those, by how much a trap slows each */
    char *text;
    uint32_t labels;
    double fraction;         /* of a request, which its events have yet to count */
    bool has_guess;          /* in that */
    unsigned ended, emitted; /* in this flush */
    unsigned flushes_held;
    /* A request of middling length, which waits to take the fraction at a later flush. */
    struct event held;
};

struct spent {
    struct request_place place;
    uint64_t ns, new_ns;
    uint32_t new_samples;
};

struct request {
    uint64_t key, interval, begin_ns, end_ns;
    uint64_t queued_ns; /* of that time, before Kestrel had read it; 0 once it is in `times` */
    uint32_t tid, flushes;
    bool is_weighed, is_guessed, has_ended;
    enum request_end end;
    double weight;
    struct stratum *stratum; /* until its weight is final; NULL if its interval has no gaps */
    struct route *route;
    char trace[TRACE_BYTES];
    GArray *times; /* struct spent, or NULL */
    struct request_place last_place;
};

struct request_book {
    struct request_book_options options;
    GHashTable *requests; /* by key */
    GQueue unweighed;     /* those that have begun, in about that order */
    struct connections *connections;
    GHashTable *routes; /* by text */
    struct stratum mixed;
    bool has_gaps;
};

static void request_free(void *request)
{
    g_clear_pointer(&((struct request *)request)->times, g_array_unref);
    g_free(request);
}

struct request_book *request_book_new(const struct request_book_options *options)
{
    const struct request_book book = {
        *options, g_hash_table_new_full(hash_word, NULL, NULL, request_free), G_QUEUE_INIT,
        connections_new(options->read_key, options->context),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};

    return g_memdup2(&book, sizeof(book));
}

void request_book_free(struct request_book *book)
{
    if (!book)
        return;
    g_queue_clear(&book->unweighed);
    g_hash_table_unref(book->requests);
    connections_free(book->connections);
    g_hash_table_unref(book->routes);
    g_free(book);
}

static struct request *request_of(struct request_book *book, uint64_t key)
{
    struct request *request = find_or_add_word(book->requests, key, sizeof(*request));

    request->key = key;
    return request;
}

static struct route *route_named(struct request_book *book, const char *text)
{
    if (g_hash_table_size(book->routes) >= MAX_ROUTES && !g_hash_table_contains(book->routes, text))
        text = OTHER_ROUTES;

    struct route *route = g_hash_table_lookup(book->routes, text);

    if (!route) {
        route = g_new0(struct route, 1);
        *route =
            (struct route){.text = g_strdup(text),
                           catalog_labels(book->options.catalog,
                                          &(struct event_labels){.values[LABEL_ROUTE] = text})};
        g_hash_table_insert(book->routes, route->text, route);
    }
    return route;
}

void request_book_begin(struct request_book *book, uint64_t key,
                        const struct request_begin_record *record, uint64_t connection)
{
    struct request *request = request_of(book, key);

    if (request->interval)
        return;
    request->interval = record->interval;
    request->queued_ns = MIN(record->queued_ns, record->header.time_ns);
    request->begin_ns = record->header.time_ns - request->queued_ns;
    request->tid = record->header.tid;
    connections_note_beginning(book->connections, key, connection, record->interval);
    g_queue_push_tail(&book->unweighed, request);
}

void request_book_name(struct request_book *book, uint64_t key, const struct request_text *text)
{
    struct request *request = request_of(book, key);
    g_autofree char *route = request_route(text);

    if (route)
        request->route = route_named(book, route);
    if (!request->trace[0])
        request_trace(text, request->trace);
}

/* A pause costs a request nothing while that waits for something else, or may do so. */
void request_book_add_time(struct request_book *book, uint64_t key, struct request_place place,
                           uint64_t ns)
{
    struct request *request = request_of(book, key);
    guint at = 0;

    if (place.part == PART_GC && request->times &&
        (request->last_place.part == PART_AWAITING || request->last_place.part == PART_UNKNOWN))
        place = request->last_place;
    request->last_place = place;
    if (!request->times)
        request->times = g_array_new(false, true, sizeof(struct spent));
    if (request->times->len >= MAX_PLACES)
        place.stack = STACK_EMPTY;
    while (at < request->times->len &&
           memcmp(&g_array_index(request->times, struct spent, at).place, &place, sizeof(place)) !=
               0)
        at++;
    g_array_set_size(request->times, MAX(request->times->len, at + 1));

    struct spent *spent = &g_array_index(request->times, struct spent, at);

    *spent = (struct spent){place, spent->ns + ns, spent->new_ns + ns, spent->new_samples + 1};
}

void request_book_end(struct request_book *book, uint64_t key, uint64_t time_ns,
                      enum request_end end)
{
    struct request *request = request_of(book, key);

    request->has_ended = true;
    request->end_ns = time_ns;
    request->end = end;
}

static uint64_t length_of(const struct request *request)
{
    return request->end_ns - MIN(request->begin_ns, request->end_ns);
}

/* A connection's count is not given to its own requests: a slow one, which is alone in its
 * interval, would then stand for many quick ones. */
void request_book_close(struct request_book *book, const struct request_interval *interval)
{
    g_autoptr(GArray) own = g_array_new(false, false, sizeof(struct sighted_request));
    uint64_t gaps_ns = interval->gap_before_ns + interval->gap_after_ns;

    for (const struct request *request;
         (request = g_queue_peek_head(&book->unweighed)) && request->interval <= interval->number;
         g_queue_pop_head(&book->unweighed))
        g_array_append_vals(own,
                            &(struct sighted_request){request->key, request->begin_ns,
                                                      length_of(request), request->route},
                            1);
    connections_count(book->connections, interval, (struct sighted_request *)own->data, own->len);
    book->has_gaps |= interval->gap_after_ns > 0;
    for (guint i = 0; i < own->len; i++) {
        const struct sighted_request *sighted = &g_array_index(own, struct sighted_request, i);
        struct request *request = request_of(book, sighted->key);

        request->weight = sighted->count;
        request->is_weighed = true;
        if (!gaps_ns)
            continue;
        request->is_guessed = !sighted->has_own_count;
        request->stratum = sighted->has_own_count ? &request->route->own : &book->mixed;
        request->weight = 1 + (double)gaps_ns / (2.0 * (double)MAX(interval->length_ns, 1));
        request->stratum->counted += sighted->count;
        request->stratum->timed += request->weight;
    }
}

static void add_unseen(void *unrouted, struct unseen_requests unseen)
{
    *(unseen.route ? &unseen.route->fraction : (double *)unrouted) += unseen.count;
    if (unseen.route && unseen.is_guessed)
        unseen.route->has_guess = true;
}

/* Traps slow down callers that wait for each answer, so an interval has too few requests. Those
 * that it lacks are the quick ones: the rate of a slow route hardly changes. */
static void share_among_routes(struct request_book *book, double count)
{
    g_autoptr(GList) routes = g_hash_table_get_values(book->routes);
    double all = 0;

    for (const GList *each = routes; each; each = each->next)
        all += ((const struct route *)each->data)->slowed;
    for (const GList *each = routes; each && all > 0; each = each->next) {
        struct route *route = each->data;

        route->fraction += count * route->slowed / all;
    }
}

/* A request that has ended without a route will never have one. */
static void split_mixed_by_route(struct request_book *book, uint64_t time_ns)
{
    GHashTableIter each;

    g_hash_table_iter_init(&each, book->requests);
    for (struct request *request; g_hash_table_iter_next(&each, NULL, (void **)&request);) {
        if (request->is_weighed && request->end_ns && !request->route)
            request->route = route_named(
                book, request->end == END_OF_RECORDING ? NAME_BEFORE_ROUTING : ROUTE_NONE);
        if (request->stratum != &book->mixed)
            continue;
        request->stratum = request->route ? &request->route->mixed : NULL;
        if (!request->route)
            continue;

        uint64_t end_ns = request->end_ns ? request->end_ns : time_ns;
        double length_ns = (double)(end_ns - MIN(request->begin_ns, end_ns));

        request->stratum->timed += request->weight;
        request->route->slowed += request->weight / (1 + length_ns / (double)ROUND_TRIP_NS);
    }
    share_among_routes(book, book->mixed.counted - book->mixed.timed);
    book->mixed = (struct stratum){0};
    g_hash_table_iter_init(&each, book->routes);
    /* The few that were seen may not be like the rest, so a middling one takes any more. */
    for (struct route *route; g_hash_table_iter_next(&each, NULL, (void **)&route);) {
        double timed = route->mixed.timed;

        route->mixed.counted = CLAMP(timed + route->fraction, 0, MAX_MIXED_FACTOR * timed);
        route->fraction -= route->mixed.counted - timed;
    }
}

static int compare_lengths(const void *left, const void *right)
{
    uint64_t a = length_of(*(struct request *const *)left),
             b = length_of(*(struct request *const *)right);

    return (a < b) - (a > b);
}

static uint32_t take_whole(struct route *route, double more)
{
    uint32_t whole = (uint32_t)lround(CLAMP(route->fraction + more, 0, INT32_MAX));

    route->fraction += more - whole;
    return whole;
}

static void emit_request(struct request_book *book, const struct request *request)
{
    struct route *route = request->route;
    struct spent most = {0};

    for (guint i = 0; request->times && i < request->times->len; i++) {
        if (g_array_index(request->times, struct spent, i).ns > most.ns)
            most = g_array_index(request->times, struct spent, i);
    }

    struct event event = {EVENT_REQUEST,
                          book->options.pid,
                          request->tid,
                          request->begin_ns,
                          .request = {length_of(request), take_whole(route, request->weight),
                                      most.place.stack, most.place.part,
                                      request->end == END_OF_RECORDING, request->is_guessed},
                          .labels = route->labels};
    unsigned rank = route->emitted++;

    if (rank < SLOWEST_WITH_TRACES)
        event.labels = catalog_labels(
            book->options.catalog,
            &(struct event_labels){
                .values = {[LABEL_ROUTE] = route->text, [LABEL_TRACE] = request->trace}});
    if (rank == route->ended / 2 && book->has_gaps)
        route->held = event;
    else
        event_emit(book->options.sink, &event);
}

/* A route that has had no newer request keeps its own for a while. */
static void emit_held(struct request_book *book, bool is_last)
{
    GHashTableIter each;

    g_hash_table_iter_init(&each, book->routes);
    for (struct route *route; g_hash_table_iter_next(&each, NULL, (void **)&route);) {
        if (route->held.kind != EVENT_REQUEST ||
            !(is_last || route->ended || route->flushes_held++ >= FLUSHES_HELD))
            continue;
        route->held.request.count += take_whole(route, 0);
        route->held.request.is_guessed |= route->has_guess;
        route->has_guess = false;
        event_emit(book->options.sink, &route->held);
        route->held = (struct event){0};
        route->flushes_held = 0;
    }
}

static guint hash_time(const void *pointer)
{
    const struct event *event = pointer;

    return (event->request.stack * 0x9e3779b1U + event->labels) * 0x85ebca6bU + event->request.part;
}

static gboolean times_equal(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return a->labels == b->labels && a->request.stack == b->request.stack &&
           a->request.part == b->request.part;
}

/* `sums` is a set of struct event. */
static void take_times(const struct request_book *book, const struct request *request,
                       GHashTable *sums, uint64_t time_ns)
{
    for (guint i = 0; request->times && i < request->times->len; i++) {
        struct spent *spent = &g_array_index(request->times, struct spent, i);
        struct event key = {EVENT_REQUEST_TIME,
                            book->options.pid,
                            book->options.pid,
                            time_ns,
                            .request = {.stack = spent->place.stack, spent->place.part},
                            .labels = request->route->labels},
                     *sum = g_hash_table_lookup(sums, &key);

        if (!spent->new_samples)
            continue;
        if (!sum)
            g_hash_table_add(sums, sum = g_memdup2(&key, sizeof(key)));
        sum->time_ns = MIN(sum->time_ns, request->end_ns ? request->end_ns : time_ns);
        sum->request.ns += (uint64_t)(request->weight * (double)spent->new_ns);
        sum->request.count += spent->new_samples;
        spent->new_ns = spent->new_samples = 0;
    }
}

/* Less what earlier flushes have given of it. */
static void make_all_running(struct request_book *book, struct request *request)
{
    uint64_t given_ns = request->queued_ns;

    for (guint i = 0; request->times && i < request->times->len; i++) {
        const struct spent *spent = &g_array_index(request->times, struct spent, i);

        given_ns += spent->ns - spent->new_ns;
    }
    g_clear_pointer(&request->times, g_array_unref);
    request_book_add_time(book, request->key, (struct request_place){PART_RUNNING},
                          length_of(request) - MIN(given_ns, length_of(request)));
}

/* Returns whether it has ended. */
static bool settle(struct request_book *book, struct request *request, GHashTable *sums,
                   uint64_t time_ns)
{
    if (request->stratum)
        request->weight *= request->stratum->counted / request->stratum->timed;
    request->stratum = NULL;
    if (request->has_ended && !request->end_ns) {
        connections_give_back(book->connections, request->key, request->weight);
        return true;
    }
    if (request->end == END_OF_RUN)
        make_all_running(book, request);
    if (request->queued_ns)
        request_book_add_time(book, request->key, (struct request_place){PART_QUEUED},
                              request->queued_ns);
    request->queued_ns = 0;
    if (request->route) {
        take_times(book, request, sums, time_ns);
        request->route->ended += request->has_ended;
    }
    return request->has_ended;
}

void request_book_flush(struct request_book *book, uint64_t time_ns, bool is_last)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func(request_free);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_time, times_equal, g_free, NULL);
    GHashTableIter each;
    double unrouted = 0;

    split_mixed_by_route(book, time_ns);
    g_hash_table_iter_init(&each, book->requests);
    for (struct request *request; g_hash_table_iter_next(&each, NULL, (void **)&request);) {
        /* What a poll has met as it ended has no beginning by the second flush. */
        if (!request->interval && request->flushes++)
            g_hash_table_iter_remove(&each);
        else if (request->is_weighed && settle(book, request, sums, time_ns)) {
            g_ptr_array_add(ended, request);
            g_hash_table_iter_steal(&each);
        }
    }
    connections_count_unseen(book->connections, time_ns, is_last, add_unseen, &unrouted);
    share_among_routes(book, unrouted);
    emit_held(book, false);
    g_ptr_array_sort(ended, compare_lengths);
    for (guint i = 0; i < ended->len; i++) {
        if (((const struct request *)ended->pdata[i])->end_ns)
            emit_request(book, ended->pdata[i]);
    }
    g_hash_table_iter_init(&each, book->routes);
    for (struct route *route; g_hash_table_iter_next(&each, NULL, (void **)&route);) {
        route->ended = route->emitted = 0;
        route->own = route->mixed = (struct stratum){0};
        route->slowed *= MIX_DECAY;
    }
    if (is_last)
        emit_held(book, true);
    g_hash_table_iter_init(&each, sums);
    for (void *sum; g_hash_table_iter_next(&each, &sum, NULL);)
        event_emit(book->options.sink, sum);
}
