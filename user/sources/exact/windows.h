/* One process's windows, which decide whether an object is kept. A window follows an activity, or
 * else is bound to its thread, or to all threads. Each thread's marks and objects must come in
 * order of time, and a window's beginning before the objects of its activity. */
#pragma once

#include "catalog.h"
#include "config.h"

#define MAX_WINDOW_DEPTH 64
#define MAX_OPEN_WINDOWS 65536   /* on all threads */
#define MAX_ENDED_WINDOWS 262144 /* whose activities still count, and as many creators */

struct windows;

struct object {
    uint64_t time_ns, size_bytes;
    uint32_t type, stack;
    uint32_t tid;
    uint32_t thread; /* the id that its thread's marks have */
    uint32_t labels;
    uint64_t activity;
};

/* The beginning or the end of a window. */
struct mark {
    uint64_t time_ns;
    uint32_t thread;
    uint32_t kind; /* an end closes the innermost window of its kind */
    bool is_beginning;
    const char *id;    /* NULL: the window's number */
    uint64_t activity; /* that a beginning starts, or 0 */
    uint64_t within;   /* the activity that the thread worked for just before, or 0 */
};

struct windows_options {
    uint32_t pid;
    struct event_sink sink;
    enum window_scope scope;
    enum window_reach reach; /* of this runtime's activities */
    bool tells_ends;         /* each gets an EVENT_WINDOW_END */
};

/* The caller owns the result. */
struct windows *windows_new(const struct windows_options *options);
void windows_free(struct windows *windows);

/* Objects are seen from this time on, so earlier marks do not count. */
void windows_start(struct windows *windows, uint64_t time_ns);

void windows_mark(struct windows *windows, const struct mark *mark);

/* An activity that is no window's belongs to the one that it was started in. */
void windows_set_creator(struct windows *windows, uint64_t activity, uint64_t creator);

/* Emits the object if it is inside a window. */
void windows_add_object(struct windows *windows, const struct object *object);

/* Emits the count of windows, if it has grown, and their ids. */
void windows_flush(struct windows *windows, bool is_last);

/* Says which threads, as uint32_t, were alive just after `time_ns`, before the last marks. Only the
 * first call counts. */
void windows_stop(struct windows *windows, uint64_t time_ns, const GArray *live_threads);

/* After the last mark: why the work of a window that is still open may be missing, or NULL. */
const char *windows_why_unended(const struct windows *windows);

/* The same for any other cause, at any time. */
const char *windows_why_lost(const struct windows *windows);

struct event event_of_object(uint32_t pid, const struct object *object);
