/* Between a recording and allocbpf-serve, its helper for HTTP. Each message to the helper comes
 * with a file in memory, so that sending one never waits. The helper answers with one byte: first
 * when it is ready, and then whenever it wants the piece that is being recorded. */
#pragma once

#include <stdint.h>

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
