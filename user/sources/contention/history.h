/* What a thread has been doing lately, in bounded room. */
#pragma once

#include <allocbpf/event.h>
#include <glib.h>

#define MAX_DEEDS 1024

/* It lasts until the next one begins. */
struct deed {
    uint64_t since_ns;
    enum holder_activity activity;
    uint32_t stack, labels; /* a running thread has them only if it was sampled */
    uint64_t lock;          /* HOLDER_LOCK: its number, or 0 */
};

/* `history` is an array of struct deed. To make room it forgets what ended by `needed_ns`, and then
 * joins older deeds that are alike, which keeps their lengths and loses their order. */
void history_add(GArray *history, struct deed deed, uint64_t needed_ns);

/* How many deeds had begun by that time. */
guint history_count_by(const GArray *history, uint64_t time_ns);
