/* Reads the counts of CoreCLR's thread pool from its managed objects. */
#pragma once

#include "managed.h"

#include <allocbpf/event.h>

struct pool_reader;

/* NULL if `managed` is another runtime's. Both must outlive the result, which the caller owns. */
struct pool_reader *pool_reader_new(const struct managed *managed, const struct process *process);
void pool_reader_free(struct pool_reader *reader);

/* Sets all but `blocked`. Returns false if the process has not used its pool yet, or if what was
 * read makes no sense. It is right only if no GC has moved objects meanwhile. */
bool pool_reader_read(struct pool_reader *reader, struct event_pool *pool);
