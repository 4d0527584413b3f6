/* How busy each core is. That is the kernel's own account, in /proc/stat, which costs other
 * processes' switches nothing and also knows of a core that never switches. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

struct cores {
    uint64_t read_ns; /* 0 before the first reading */
    GArray *idle_ns;  /* by core; 0 for one that is not there */
};

/* Emits a SPAN_CORE for each, since the last reading. */
void cores_read(struct cores *cores, struct event_sink sink);
void cores_clear(struct cores *cores);
