#include "windows.h"

#include "window_ids.h"
#include "word_keys.h"

#include <allocbpf/units.h>
#include <inttypes.h>

#define ALL_THREADS 0
#define MAX_THREADS 65536 /* that are remembered without a window */
#define MAX_CREATORS_OF_ONE 100

struct window {
    GList link;           /* in the open ones, or the ended ones */
    struct window *outer; /* among those that are bound to the same thread */
    uint64_t number, begin_ns;
    uint64_t activity, within; /* as in its mark */
    uint32_t kind, thread, depth;
    bool is_open, is_bound, has_allocated;
    char id[];
};

struct thread {
    struct window *innermost; /* of those that are bound to it */
    uint64_t announced;       /* the number of the window of its last EVENT_WINDOW */
    enum window_reach announced_reach;
};

struct windows {
    struct windows_options options;
    GQueue open, ended;     /* the oldest first. An ended one is kept only for its activity */
    GHashTable *threads;    /* thread -> struct thread */
    GHashTable *activities; /* activity -> struct window */
    GHashTable *creators;   /* activity -> activity */
    GQueue created;         /* the keys of that, the oldest first */
    struct window_ids *ids;
    struct event_window_count total;
    uint64_t start_ns, flushed_count;
    uint64_t stray_end_ns; /* of the last end that found no window */
    GHashTable *live_threads;
    uint64_t stop_ns; /* when those were listed */
    bool has_forgotten;
    const char *why_lost;
};

struct windows *windows_new(const struct windows_options *options)
{
    struct windows windows = {*options, .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_hash_table_new(hash_word, NULL), g_hash_table_new(hash_word, NULL),
                              .ids = window_ids_new(options->pid, options->sink)};

    return g_memdup2(&windows, sizeof(windows));
}

void windows_free(struct windows *windows)
{
    if (!windows)
        return;
    while (windows->open.length)
        g_free(g_queue_pop_head_link(&windows->open)->data);
    while (windows->ended.length)
        g_free(g_queue_pop_head_link(&windows->ended)->data);
    g_queue_clear(&windows->created);
    g_hash_table_unref(windows->creators);
    g_hash_table_unref(windows->activities);
    g_hash_table_unref(windows->threads);
    g_clear_pointer(&windows->live_threads, g_hash_table_unref);
    window_ids_free(windows->ids);
    g_free(windows);
}

void windows_start(struct windows *windows, uint64_t time_ns)
{
    windows->start_ns = time_ns;
}

static gboolean is_idle(void *id G_GNUC_UNUSED, void *thread, void *unused G_GNUC_UNUSED)
{
    return !((struct thread *)thread)->innermost;
}

static struct thread *thread_of(struct windows *windows, uint32_t id)
{
    if (g_hash_table_size(windows->threads) > MAX_THREADS + MAX_OPEN_WINDOWS)
        g_hash_table_foreach_remove(windows->threads, is_idle, NULL);
    return find_or_add_word(windows->threads, id, sizeof(struct thread));
}

/* Where the innermost window that is bound to a thread is kept. */
static struct window **bound_to(struct windows *windows, uint32_t thread)
{
    return &thread_of(windows, windows->options.scope == SCOPE_PROCESS ? ALL_THREADS : thread)
                ->innermost;
}

static void bind_window(struct windows *windows, struct window *window)
{
    struct window **innermost = bound_to(windows, window->thread);

    window->is_bound = true;
    window->outer = *innermost;
    window->depth = *innermost ? (*innermost)->depth + 1 : 1;
    *innermost = window;
}

static void unbind_window(struct windows *windows, const struct window *window)
{
    struct window **link = bound_to(windows, window->thread);

    for (; *link != window; link = &(*link)->outer)
        (*link)->depth--;
    *link = window->outer;
}

void windows_set_creator(struct windows *windows, uint64_t activity, uint64_t creator)
{
    if (g_hash_table_insert(windows->creators, GSIZE_TO_POINTER(activity),
                            GSIZE_TO_POINTER(creator)))
        g_queue_push_tail(&windows->created, GSIZE_TO_POINTER(activity));
    if (windows->created.length > MAX_ENDED_WINDOWS)
        g_hash_table_remove(windows->creators, g_queue_pop_head(&windows->created));
}

static uint64_t creator_of(const struct windows *windows, uint64_t activity)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(windows->creators, GSIZE_TO_POINTER(activity)));
}

/* The window of an activity or of its creators. With `open_like`, only an open one of that kind. */
static struct window *following(const struct windows *windows, uint64_t activity,
                                const struct mark *open_like)
{
    for (int i = 0; activity && i < MAX_CREATORS_OF_ONE; i++) {
        struct window *window =
            g_hash_table_lookup(windows->activities, GSIZE_TO_POINTER(activity));

        if (window && (!open_like || (window->is_open && window->kind == open_like->kind)))
            return window;
        activity = creator_of(windows, activity);
    }
    return NULL;
}

/* Either may be NULL. */
static struct window *inner_of(struct window *a, struct window *b)
{
    return !a || (b && b->number > a->number) ? b : a;
}

static bool has_room(struct windows *windows, const struct mark *mark, bool is_bound)
{
    const struct window *outer = is_bound ? *bound_to(windows, mark->thread) : NULL;

    windows->total.have_mixed |= outer && outer->thread != mark->thread;
    if (outer && outer->depth >= MAX_WINDOW_DEPTH && windows->options.scope != SCOPE_PROCESS)
        windows->why_lost = "a thread had more than " G_STRINGIFY(
            MAX_WINDOW_DEPTH) " windows open. "
                              "Such a window must end on the thread that began it. If the events' "
                              "names do not pair up, give --window NAME:START,STOP.";
    else if (windows->open.length >= MAX_OPEN_WINDOWS)
        windows->why_lost = "it had more than " G_STRINGIFY(MAX_OPEN_WINDOWS) " windows open. "
                                                                              "End each one.";
    else
        return true;
    return false;
}

static void begin(struct windows *windows, const struct mark *mark)
{
    bool is_followed =
        mark->activity && windows->options.scope == SCOPE_ASYNC &&
        !g_hash_table_contains(windows->activities, GSIZE_TO_POINTER(mark->activity));

    windows->total.count++;
    windows->total.last_begin_ns = MAX(windows->total.last_begin_ns, mark->time_ns);

    g_autofree char *number = mark->id ? NULL : g_strdup_printf("#%" PRIu64, windows->total.count);
    const char *id = mark->id ? mark->id : number;
    size_t id_bytes = strlen(id) + 1;

    window_ids_add(windows->ids, id);
    if (!has_room(windows, mark, !is_followed))
        return;

    struct window *window = g_malloc(sizeof(*window) + id_bytes);

    *window = (struct window){{window},      .number = windows->total.count,
                              mark->time_ns, is_followed ? mark->activity : 0,
                              mark->within,  mark->kind,
                              mark->thread,  .is_open = true};
    memcpy(window->id, id, id_bytes);
    g_queue_push_tail_link(&windows->open, &window->link);
    if (is_followed)
        g_hash_table_insert(windows->activities, GSIZE_TO_POINTER(window->activity), window);
    else
        bind_window(windows, window);
}

/* Where all threads share their windows, an end is first for one that its own thread began. */
static struct window *bound_for(struct windows *windows, const struct mark *end)
{
    struct window *any = NULL;

    for (struct window *window = *bound_to(windows, end->thread); window; window = window->outer) {
        if (window->kind == end->kind && window->thread == end->thread)
            return window;
        any = any || window->kind != end->kind ? any : window;
    }
    return any;
}

static void lose_nested(struct windows *windows)
{
    windows->why_lost =
        "a window that went across threads had another of the same event inside it, "
        "and .NET then stops following it. Give the start event "
        "ActivityOptions = EventActivityOptions.Recursive.";
}

/* Unless an event is marked as recursive, .NET drops the activity of an outer window that it began.
 * Only its thread can then tell where that one goes on. */
static void resume_outer(struct windows *windows, const struct window *inner,
                         const struct mark *end)
{
    struct window *outer = following(windows, inner->within, end);

    if (!outer || outer->is_bound ||
        outer == following(windows, creator_of(windows, inner->activity), end))
        return;
    if (outer->thread == end->thread)
        bind_window(windows, outer);
    else
        lose_nested(windows);
}

/* Work that it has not waited for may go on. That of one which allocated nothing hardly can. */
static void keep_ended(struct windows *windows, struct window *window)
{
    g_queue_push_tail_link(&windows->ended, &window->link);
    if (windows->ended.length <= MAX_ENDED_WINDOWS)
        return;

    g_autofree struct window *oldest = g_queue_pop_head_link(&windows->ended)->data;

    windows->has_forgotten |= oldest->has_allocated;
    g_hash_table_remove(windows->activities, GSIZE_TO_POINTER(oldest->activity));
}

/* An end with no window is that of one from before the recording, or is out of its reach. */
static void end(struct windows *windows, const struct mark *mark)
{
    const struct windows_options *options = &windows->options;
    struct window *window =
        inner_of(following(windows, mark->within, mark), bound_for(windows, mark));

    if (!window) {
        windows->stray_end_ns = MAX(windows->stray_end_ns, mark->time_ns);
        return;
    }
    if (options->scope == SCOPE_PROCESS)
        windows->total.have_mixed |= windows->open.length > 1 && window->thread != mark->thread;
    if (window->is_bound)
        unbind_window(windows, window);
    if (window->is_bound && window->activity && window->thread != mark->thread)
        lose_nested(windows);
    window->is_open = window->is_bound = false;
    g_queue_unlink(&windows->open, &window->link);
    if (options->tells_ends)
        event_emit(options->sink,
                   &(struct event){EVENT_WINDOW_END, options->pid, window->thread, mark->time_ns,
                                   .window = {window->id, window->number, window->begin_ns}});
    if (!window->activity) {
        g_free(window);
        return;
    }
    resume_outer(windows, window, mark);
    keep_ended(windows, window);
}

void windows_mark(struct windows *windows, const struct mark *mark)
{
    if (mark->time_ns >= windows->start_ns)
        (mark->is_beginning ? begin : end)(windows, mark);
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
    const struct windows_options *options = &windows->options;
    struct window *followed = following(windows, object->activity, NULL);
    struct window *window = inner_of(followed, *bound_to(windows, object->thread));

    if (object->activity && !followed && windows->has_forgotten)
        windows->why_lost =
            "work went on for an activity that may be a window's, more than " G_STRINGIFY(
                MAX_ENDED_WINDOWS) " windows after its end. Record fewer.";
    if (!window)
        return;

    struct thread *thread = thread_of(windows, object->thread);
    struct event event = event_of_object(options->pid, object);
    enum window_reach reach = options->scope == SCOPE_PROCESS ? REACH_ALL
                              : window->is_bound              ? REACH_NONE
                                                              : options->reach;

    if (thread->announced != window->number || thread->announced_reach != reach)
        event_emit(options->sink, &(struct event){EVENT_WINDOW, event.pid, event.tid, event.time_ns,
                                                  .window = {window->id, window->number,
                                                             window->begin_ns, reach}});
    thread->announced = window->number;
    thread->announced_reach = reach;
    window->has_allocated = true;
    event_emit(options->sink, &event);
}

void windows_flush(struct windows *windows, bool is_last)
{
    if (windows->total.count > windows->flushed_count || (is_last && windows->total.have_mixed))
        event_emit(windows->options.sink,
                   &(struct event){EVENT_WINDOW_COUNT, windows->options.pid, .time_ns = now_ns(),
                                   .windows = windows->total});
    windows->flushed_count = windows->total.count;
    window_ids_flush(windows->ids, is_last);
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
 * its threads have gone, and not for certain if an end has come elsewhere since it began. */
const char *windows_why_unended(const struct windows *windows)
{
    const char *reason = NULL;

    for (const GList *link = windows->open.head; link; link = link->next) {
        const struct window *window = link->data;
        bool is_of_one = window->is_bound && windows->options.scope != SCOPE_PROCESS;

        if (window->begin_ns < windows->stray_end_ns && is_of_one)
            return "a window began on one thread and ended on another, as after an await. This one "
                   "sees only its own thread: put it around synchronous code, or use "
                   "--window-scope process.";
        if (window->begin_ns < windows->stray_end_ns)
            return "a window's work does not lead to its end, as when it ended on another thread "
                   "by way of a queue. Use --window-scope process.";
        if (window->begin_ns < windows->stop_ns &&
            (is_of_one
                 ? !g_hash_table_contains(windows->live_threads, GUINT_TO_POINTER(window->thread))
                 : !g_hash_table_size(windows->live_threads)))
            reason = "a window never ended, so its work may have gone on elsewhere. End each "
                     "window where its work ends.";
    }
    return reason;
}

const char *windows_why_lost(const struct windows *windows)
{
    return windows->why_lost;
}
