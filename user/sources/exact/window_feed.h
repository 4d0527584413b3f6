/* Where a target's windows come from. It brings the marks, and puts the objects among them. */
#pragma once

#include "exact_context.h"
#include "windows.h"

struct window_feed;

struct window_feed_ops {
    /* Every record of the target, in order. */
    void (*consume)(struct window_feed *feed, const struct record_header *record);
    void (*add_object)(struct window_feed *feed, const struct object *object);

    /* About ten times a second. May be NULL. */
    void (*tick)(struct window_feed *feed);

    /* As a source's: `disarm`, the last records, `finish` and `free`. `finish` passes on all that
     * is left, and warns of any gap. */
    void (*disarm)(struct window_feed *feed);
    void (*finish)(struct window_feed *feed);
    void (*free)(struct window_feed *feed);
};

struct window_feed {
    const struct window_feed_ops *ops;
    const struct exact_context *exact;
    struct windows *windows;
};

/* For each feed's `disarm`. Its marks have threads' ids as the target sees them, or as we do. */
static inline void window_feed_stop(const struct window_feed *feed, bool has_own_tids)
{
    const struct target *target = feed->exact->base.target;
    uint64_t time_ns = now_ns();
    g_autoptr(GArray) threads = proc_threads(target->pid);

    if (process_is_gone(target->process))
        g_array_set_size(threads, 0);
    for (guint i = 0; has_own_tids && i < threads->len; i++) {
        pid_t *tid = &g_array_index(threads, pid_t, i);

        *tid = (pid_t)proc_status_number(*tid, "NSpid");
    }
    windows_stop(feed->windows, time_ns, threads);
}

static inline void window_feed_warn_of_unended(const struct window_feed *feed)
{
    const char *why = windows_why_unended(feed->windows);

    if (why)
        source_warn_of_gap(&feed->exact->base, "%s", why);
}

/* From the marker library's probes, and from the program's own events. The arguments must outlive
 * the result, which the caller owns. They return NULL and set `error` on failure. */
struct window_feed *marker_feed_new(const struct exact_context *exact, struct windows *windows,
                                    GError **error);
struct window_feed *event_feed_new(const struct exact_context *exact, struct windows *windows,
                                   GError **error);
