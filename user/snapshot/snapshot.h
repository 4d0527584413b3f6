/* One snapshot of a heap, from a live process or from a dump: it is copied, the copy is walked and
 * marked, and then it becomes events. Each of those steps may be another thread's. */
#pragma once

#include "catalog.h"
#include "heap_copy.h"
#include "runtime.h"

struct snapshot_options {
    uint64_t room_bytes; /* the memory that it may take, its analysis included */
    bool shows_strings;
    struct progress progress;
};

enum copy_result {
    COPY_DONE,
    COPY_FAILED,
    COPY_IN_GC,    /* objects are moving */
    COPY_OUTGROWN, /* the heap no longer fits into what was prepared */
};

struct snapshot;

/* `runtime` need only give names, and must outlive the result, which the caller owns.
 * Those that take an `error` set it on failure. */
struct snapshot *snapshot_new(struct runtime *runtime, const struct snapshot_options *options,
                              GError **error);
void snapshot_free(struct snapshot *snapshot);
DEFINE_AUTOPTR(Snapshot, snapshot)

struct heap_reader *snapshot_reader(const struct snapshot *snapshot);

/* Readies the place for a copy. The process may run meanwhile. */
bool snapshot_prepare(struct snapshot *snapshot, GError **error);

/* What that place holds. */
uint64_t snapshot_bytes(const struct snapshot *snapshot);

/* While it stands still, with those struct thread_registers. */
enum copy_result snapshot_copy(struct snapshot *snapshot, const GArray *threads, GError **error);

/* It reads the process's types, but nothing that changes. */
bool snapshot_mark(struct snapshot *snapshot, GError **error);

bool snapshot_is_partial(const struct snapshot *snapshot);

/* Emits a few milliseconds' worth of its events, each with the process, the time and the pause of
 * `first`. Returns false once it has emitted the last. */
bool snapshot_write_some(struct snapshot *snapshot, const struct event *first,
                         struct catalog *catalog, struct event_sink sink);
