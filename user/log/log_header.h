/* The start of an MLPD file, and telling what else a file is. */
#pragma once

#include "log_input.h"

struct log_header {
    bool is_ours;  /* allocbpf wrote it */
    bool has_sums; /* see buffer_sum.h */
    unsigned version;
    uint32_t pid;
    uint64_t wall_time_ms;
    uint64_t time_ns; /* the same moment on the events' clock; 0 in older logs */
    char *arguments;  /* the profiler's */
};

/* Fills in `header`, which must be all zeros, as far as the input goes. The caller frees
 * `arguments`, also on failure. `name` is for messages. */
bool log_header_read(struct log_input *input, const char *name, struct log_header *header,
                     GError **error);
