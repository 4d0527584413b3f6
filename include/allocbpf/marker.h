/* liballocbpf_marker.so: windows for `allocbpf --window marker`. Each function is a USDT probe and
 * nothing else, so while nobody records, a call costs no more than an empty one. */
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

#ifdef __cplusplus
}
#endif
