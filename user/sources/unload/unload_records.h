/* What the probes of unload.bpf.c stand for. */
#pragma once

#include <allocbpf/records.h>

enum {
    PROBE_UNLOAD =
        PROBE_OWN, /* code and types are about to be freed, as at the runtime's shutdown */
    PROBE_RELEASE, /* a dynamic method is about to be freed */
};

#define RECORD_RELEASE RECORD_OWN /* a header alone */
