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

/* From the marker library's probes, and from the program's own events. The arguments must outlive
 * the result, which the caller owns. They return NULL and set `error` on failure. */
struct window_feed *marker_feed_new(const struct exact_context *exact, struct windows *windows,
                                    GError **error);
struct window_feed *event_feed_new(const struct exact_context *exact, struct windows *windows,
                                   GError **error);
