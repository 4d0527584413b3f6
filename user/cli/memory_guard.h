/* A small log can hold more than fits in memory. */
#pragma once

/* From now on, running out of memory ends allocbpf with EXIT_FAILED and a message that names the
 * limit, and not with an abort. */
void memory_guard_start(void);
