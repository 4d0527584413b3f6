/* Each thread's and each core's spans in order, to be drawn. There is a fixed number of spans at
 * most: as they run out, short neighbours join, and only their sums stay. */
#pragma once

#include "arena.h"

#include <allocbpf/event.h>

#define MAX_LANE_SPANS 150000
#define MAX_LANE_WINDOWS 20000

/* In a core's lane, `running_ns` is the time that it was busy. */
struct lane_span {
    uint64_t begin_ns, ns, running_ns, runnable_ns;
    uint32_t cpu, stack, waker;
    uint8_t
        state; /* of a mixed one, that of the longer part, or of the one that has blocked time */
    bool is_mixed;
};

struct lane_window {
    uint32_t pid, tid;
    uint64_t begin_ns, ns;
    const char *id;
};

struct lanes {
    GHashTable *threads;                 /* event_thread -> a GArray of struct lane_span */
    GHashTable *cores;                   /* a core's number -> the same */
    GArray *windows;                     /* struct lane_window, the first of them */
    uint64_t spans, next_join, grain_ns; /* spans that are shorter than this may be joined */
    bool has_more_windows;
};

struct lanes *lanes_new(Arena *arena);

void lanes_add_span(struct lanes *lanes, const struct event *event);

/* Its id must outlive the lanes. */
void lanes_add_window(struct lanes *lanes, const struct lane_window *window);

const GArray *lane_of_thread(const struct lanes *lanes, uint32_t pid, uint32_t tid);

/* NULL if it has none. */
const GArray *lane_of_core(const struct lanes *lanes, uint32_t cpu);
