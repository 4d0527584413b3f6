/* The open windows of one process's threads, which decide whether an object is kept. Each thread's
 * marks and objects must come in order of time. */
#pragma once

#include "catalog.h"

#define MAX_WINDOW_DEPTH 64
#define MAX_OPEN_WINDOWS 65536 /* on all threads */

struct windows;

struct object {
    uint64_t time_ns, size_bytes;
    uint32_t type, stack;
    uint32_t tid;
    uint32_t thread; /* the id that its thread's marks have */
    uint32_t labels;
};

/* The beginning or the end of a window. */
struct mark {
    uint64_t time_ns;
    uint32_t thread;
    uint32_t kind; /* an end closes the innermost window of its kind */
    bool is_beginning;
    const char *id; /* NULL: the window's number */
};

/* `catalog` must outlive the result, which the caller owns. */
struct windows *windows_new(uint32_t pid, const struct catalog *catalog, struct event_sink sink);
void windows_free(struct windows *windows);

/* From now on each gets an EVENT_WINDOW_END. */
void windows_tell_ends(struct windows *windows);

/* Objects with a frame that starts so are made by the marks themselves, and are dropped. */
void windows_exempt(struct windows *windows, const char *frame_prefix);

/* Objects are seen from this time on, so earlier marks do not count. */
void windows_start(struct windows *windows, uint64_t time_ns);

void windows_mark(struct windows *windows, const struct mark *mark);

/* Emits the object if its thread is inside a window. */
void windows_add_object(struct windows *windows, const struct object *object);

/* Emits the count of windows, if it has grown. */
void windows_flush(struct windows *windows);

/* Says which threads, as uint32_t, were alive just after `time_ns`, before the last marks. Only the
 * first call counts. */
void windows_stop(struct windows *windows, uint64_t time_ns, const GArray *live_threads);

/* After the last mark: why the work of a window that is still open may be missing, or NULL. */
const char *windows_why_unended(const struct windows *windows);

/* Whether more were open than either limit allows. */
bool windows_have_overflowed(const struct windows *windows);

struct event event_of_object(uint32_t pid, const struct object *object);
