/* The numbers of MLPD, the format of Mono's log profiler. See docs/log-format.md. */
#pragma once

#include <allocbpf/event.h>

#define MLPD_FILE_MAGIC 0x4d505a01
#define MLPD_BUFFER_MAGIC 0x4d504c01
#define MLPD_MAJOR 3
#define MLPD_MINOR 0
#define MLPD_DATA_VERSION 17
#define MLPD_OLDEST_DATA_VERSION 13
#define MLPD_BUFFER_HEADER_BYTES 48
#define MLPD_MAX_SMALL_BYTES 8000 /* in Mono, a larger object is never young */
#define MLPD_WRITER "allocbpf"    /* opens the header's arguments */

enum mlpd_record {
    MLPD_ALLOC = 0x00,
    MLPD_ALLOC_WITH_STACK = 0x10,
    MLPD_GC = 0x11,
    MLPD_HEAP_SIZE = 0x21,
    MLPD_MOVES = 0x31,
    MLPD_LOAD = 0x22,
    MLPD_UNLOAD = 0x42,
    MLPD_NAME = 0x02,
    MLPD_ENTER = 0x23,
    MLPD_LEAVE = 0x13,
    MLPD_LEAVE_BY_EXCEPTION = 0x33,
    MLPD_METHOD_NAME = 0x43,
    MLPD_THROW = 0x04,
    MLPD_THROW_WITH_STACK = 0x84,
    MLPD_MONITOR = 0x05,
    MLPD_MONITOR_WITH_STACK = 0x85,
    MLPD_HEAP_SNAPSHOT_BEGIN = 0x06,
    MLPD_ROOTS = 0x36,
    MLPD_ROOT_REGION_END = 0x56,
    MLPD_HEAP_OBJECT = 0x26,
    MLPD_HEAP_SNAPSHOT_END = 0x16,
    MLPD_ROOT_REGION = 0x46, /* carries our extension records */
    MLPD_CPU_SAMPLE = 0x07,
    MLPD_NATIVE_SYMBOL = 0x17,
    MLPD_JIT_HELPER = 0x18,
    MLPD_COUNTER_DEFINITIONS = 0x37,
    MLPD_COUNTER_VALUES = 0x47,
    MLPD_SYNC_POINT = 0x0a,
};

/* What MLPD_LOAD, MLPD_UNLOAD and MLPD_NAME speak of. */
enum mlpd_subject {
    MLPD_CLASS = 1,
    MLPD_IMAGE = 2,
    MLPD_ASSEMBLY = 3,
    MLPD_DOMAIN = 4,
    MLPD_THREAD = 5,
    MLPD_CONTEXT = 6,
    MLPD_VTABLE = 7,
};

enum mlpd_monitor_step {
    MLPD_CONTENDED = 1,
    MLPD_ACQUIRED = 2,
};

/* Of a root region. */
enum mlpd_root_source {
    MLPD_ROOT_EXTERNAL = 0,
    MLPD_ROOT_STACK = 1,
    MLPD_ROOT_FINALIZER_QUEUE = 2,
    MLPD_ROOT_STATIC = 3,
    MLPD_ROOT_GC_HANDLE = 6,
    MLPD_ROOT_HANDLE_STACK = 14,
    MLPD_ROOT_EPHEMERON = 15,
};

#define MLPD_LOST_COUNTER "lost events"
#define MLPD_COUNTER_OWN_SECTION 0x8000
#define MLPD_COUNTER_U64 4
#define MLPD_COUNTER_DOUBLE 5
#define MLPD_COUNTER_STRING 6
#define MLPD_COUNTER_UNIT_COUNT (3U << 24)
#define MLPD_COUNTER_MONOTONIC (1U << 28)

static const uint8_t mlpd_gc_steps[] = {
    [GC_PAUSE_BEGIN] = 6,
    [GC_COLLECTION_BEGIN] = 0,
    [GC_COLLECTION_END] = 5,
    [GC_PAUSE_END] = 9,
};
