/* What the marks of windows allocate themselves: the EventSource library, and around a test its
 * framework. Those objects are dropped. They also tell which activity a mark was made in, since by
 * the time of its event the library has changed that. */
#pragma once

#include "windows.h"

struct mark_overhead;

/* Frames of the library start with `prefix`. What is not dropped goes to `windows`. The arguments
 * must outlive the result, which the caller owns. */
struct mark_overhead *mark_overhead_new(struct windows *windows, const struct catalog *catalog,
                                        const char *prefix, bool has_tests);
void mark_overhead_free(struct mark_overhead *overhead);

/* Each thread's must come in order of time. */
void mark_overhead_add_object(struct mark_overhead *overhead, const struct object *object);
void mark_overhead_add_mark(struct mark_overhead *overhead, const struct mark *mark);

/* After the last of them. */
void mark_overhead_finish(struct mark_overhead *overhead);
