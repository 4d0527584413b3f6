/* liballocbpf_marker.so: windows for `allocbpf --window marker`. Each function is a USDT probe or
 * little else, so while nobody records, a call costs no more than an empty one. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Windows belong to the calling thread, and may nest. `id` shows in the report. */
void allocbpf_window_begin(int64_t id);

/* Ends the thread's innermost window. A window that ends on another thread, or never, keeps
 * a limit from passing. */
void allocbpf_window_end(void);

/* The rest is for Window.cs, whose windows follow their work from thread to thread. An activity is
 * a number that goes with that work, and 0 is none. */

/* A new one, or 0 unless a recording follows them. */
uint64_t allocbpf_window_new_activity(void);

/* The calling thread now works for that one. */
void allocbpf_window_switch(uint64_t activity);

/* Begins or ends the window of an activity, or with 0 one of the thread's. After the end of an
 * activity's, the thread works for none. Unless `name` is NULL, it shows in place of `id`. */
void allocbpf_window_mark(int is_beginning, int64_t id, const char *name, uint64_t activity);

#ifdef __cplusplus
}
#endif
