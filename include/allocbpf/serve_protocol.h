/* Between a recording and allocbpf-serve, its helper for HTTP. Each message to the helper comes
 * with a file in memory, so that sending one never waits. The helper answers with one byte: first
 * when it is ready, and then whenever it wants the piece that is being recorded. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <unistd.h>

#define HELPER_NAME "allocbpf-serve"

enum helper_fd {
    HELPER_LINK_FD = 3,
    HELPER_PROGRAM_FD,
    HELPER_LISTENER_FD, /* with --listen */
};

enum helper_message_kind {
    MESSAGE_SETTINGS,   /* JSON, first */
    MESSAGE_STATUS,     /* JSON: the processes and their figures */
    MESSAGE_PIECE,      /* a log of the time since the last */
    MESSAGE_LAST_PIECE, /* the same, at the end of a segment */
};

struct helper_message {
    uint64_t kind;
    uint64_t time_ns; /* CLOCK_MONOTONIC, up to which it tells */
};

/* Each of the two adds its own to /metrics. */
static inline int64_t own_resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    const char *resident =
        g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;

    return resident ? g_ascii_strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}
