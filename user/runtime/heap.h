/* Questions to a heap while its GC is waiting at PROBE_HEAP. */
#pragma once

#include <allocbpf/event.h>
#include <allocbpf/plugs.h>
#include <allocbpf/symbolizer.h>

struct heap_moment {
    uint32_t generation; /* of the GC, which takes the younger ones too */
    bool is_background;  /* it began in an earlier pause */
    uint64_t subject;
};

enum object_state {
    OBJECT_OLDER, /* than what is being collected */
    OBJECT_ALIVE,
    OBJECT_DEAD,
    OBJECT_STRAY, /* something else is at its address */
};

struct heap_object {
    uint64_t address, type_handle;
    bool is_large; /* by runtime.large_object_bytes */

    enum object_state state : 8;
    uint8_t generation; /* the youngest that it can be in from now on */
};
