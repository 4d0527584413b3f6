#include "windows.h"

#include <allocbpf/units.h>
#include <inttypes.h>

struct open_window {
    struct open_window *outer;
    uint64_t number, begin_ns;
    uint32_t kind, depth;
    bool is_announced; /* and no other of its thread has been since */
    char id[];
};

struct windows {
    uint32_t pid;
    const struct catalog *catalog;
    struct event_sink sink;
    const char *exempt_prefix;
    GHashTable *innermost; /* thread -> struct open_window */
    struct event_window_count total;
    uint64_t start_ns, flushed_count, open_count;
    uint64_t stray_end_ns; /* of the last end that found no window on its thread */
    GHashTable *live_threads;
    uint64_t stop_ns; /* when those were listed */
    bool has_overflowed, tells_ends;
};

struct windows *windows_new(uint32_t pid, const struct catalog *catalog, struct event_sink sink)
{
    struct windows windows = {pid, catalog, sink, .innermost = g_hash_table_new(NULL, NULL)};

    return g_memdup2(&windows, sizeof(windows));
}

static void free_thread(void *thread G_GNUC_UNUSED, void *innermost, void *unused G_GNUC_UNUSED)
{
    for (struct open_window *window = innermost, *outer; window; window = outer) {
        outer = window->outer;
        g_free(window);
    }
}

void windows_free(struct windows *windows)
{
    if (!windows)
        return;
    g_hash_table_foreach(windows->innermost, free_thread, NULL);
    g_hash_table_unref(windows->innermost);
    g_clear_pointer(&windows->live_threads, g_hash_table_unref);
    g_free(windows);
}

void windows_exempt(struct windows *windows, const char *frame_prefix)
{
    windows->exempt_prefix = frame_prefix;
}

void windows_tell_ends(struct windows *windows)
{
    windows->tells_ends = true;
}

void windows_start(struct windows *windows, uint64_t time_ns)
{
    windows->start_ns = time_ns;
}

/* These two return the thread's innermost window afterwards. */
static struct open_window *begin(struct windows *windows, struct open_window *outer,
                                 const struct mark *mark)
{
    windows->total.count++;
    windows->total.last_begin_ns = MAX(windows->total.last_begin_ns, mark->time_ns);
    if ((outer && outer->depth >= MAX_WINDOW_DEPTH) || windows->open_count >= MAX_OPEN_WINDOWS) {
        windows->has_overflowed = true;
        return outer;
    }

    g_autofree char *number = mark->id ? NULL : g_strdup_printf("#%" PRIu64, windows->total.count);
    const char *id = mark->id ? mark->id : number;
    size_t id_bytes = strlen(id) + 1;
    struct open_window *window = g_malloc(sizeof(*window) + id_bytes);

    *window = (struct open_window){outer, windows->total.count, mark->time_ns, mark->kind,
                                   outer ? outer->depth + 1 : 1};
    memcpy(window->id, id, id_bytes);
    windows->open_count++;
    if (outer)
        outer->is_announced = false;
    return window;
}

/* An end with no window is that of another thread's, or of one from before the recording. */
static struct open_window *end(struct windows *windows, struct open_window *innermost,
                               const struct mark *mark)
{
    struct open_window **link = &innermost;

    while (*link && (*link)->kind != mark->kind)
        link = &(*link)->outer;

    struct open_window *ended = *link;

    if (!ended) {
        windows->stray_end_ns = MAX(windows->stray_end_ns, mark->time_ns);
        return innermost;
    }
    for (struct open_window *inner = innermost; inner != ended; inner = inner->outer)
        inner->depth--;
    *link = ended->outer;
    windows->open_count--;
    if (windows->tells_ends)
        event_emit(windows->sink,
                   &(struct event){EVENT_WINDOW_END, windows->pid, mark->thread, mark->time_ns,
                                   .window = {ended->id, ended->number, ended->begin_ns}});
    g_free(ended);
    return innermost;
}

void windows_mark(struct windows *windows, const struct mark *mark)
{
    void *thread = GUINT_TO_POINTER(mark->thread);
    struct open_window *window = g_hash_table_lookup(windows->innermost, thread);

    if (mark->time_ns < windows->start_ns)
        return;
    window = mark->is_beginning ? begin(windows, window, mark) : end(windows, window, mark);
    if (window)
        g_hash_table_insert(windows->innermost, thread, window);
    else
        g_hash_table_remove(windows->innermost, thread);
}

/* A trap takes about a microsecond, and finer times would double a compressed log. */
struct event event_of_object(uint32_t pid, const struct object *object)
{
    return (struct event){EVENT_ALLOC,
                          pid,
                          object->tid,
                          object->time_ns / NS_PER_US * NS_PER_US,
                          .alloc = {object->type, object->stack, object->size_bytes, 1, 1},
                          .labels = object->labels};
}

void windows_add_object(struct windows *windows, const struct object *object)
{
    struct open_window *window =
        g_hash_table_lookup(windows->innermost, GUINT_TO_POINTER(object->thread));

    if (!window || (windows->exempt_prefix &&
                    catalog_has_frame(windows->catalog, object->stack, windows->exempt_prefix)))
        return;

    struct event event = event_of_object(windows->pid, object);

    if (!window->is_announced)
        event_emit(windows->sink,
                   &(struct event){EVENT_WINDOW, event.pid, event.tid, event.time_ns,
                                   .window = {window->id, window->number, window->begin_ns}});
    window->is_announced = true;
    event_emit(windows->sink, &event);
}

void windows_flush(struct windows *windows)
{
    if (windows->total.count > windows->flushed_count)
        event_emit(windows->sink, &(struct event){EVENT_WINDOW_COUNT, windows->pid,
                                                  .time_ns = now_ns(), .windows = windows->total});
    windows->flushed_count = windows->total.count;
}

void windows_stop(struct windows *windows, uint64_t time_ns, const GArray *live_threads)
{
    if (windows->live_threads)
        return;
    windows->stop_ns = time_ns;
    windows->live_threads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < live_threads->len; i++)
        g_hash_table_add(windows->live_threads,
                         GUINT_TO_POINTER(g_array_index(live_threads, uint32_t, i)));
}

/* A window that is still open may only have been cut off by the end of the recording. But not if
 * its thread has gone, and not for certain if an end has come elsewhere since it began. */
const char *windows_why_unended(const struct windows *windows)
{
    const char *reason = NULL;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, windows->innermost);
    for (void *thread, *innermost; g_hash_table_iter_next(&iterator, &thread, &innermost);) {
        const struct open_window *oldest = innermost;

        while (oldest->outer)
            oldest = oldest->outer;
        if (oldest->begin_ns < windows->stray_end_ns)
            return "a window began on one thread and ended on another, as after an await. A window "
                   "sees only its own thread, so put it around synchronous code.";
        if (oldest->begin_ns < windows->stop_ns &&
            !g_hash_table_contains(windows->live_threads, thread))
            reason = "a window never ended, so its work may have gone on elsewhere. End each "
                     "window on the thread that began it.";
    }
    return reason;
}

bool windows_have_overflowed(const struct windows *windows)
{
    return windows->has_overflowed;
}
