/* Adds up the pieces of a segment, and makes what Pyroscope's /ingest takes: one profile for each
 * process and each kind of stacks, since it names a profile by its sample types. */
#pragma once

#include "push_queue.h"
#include "replay.h"

/* It lasts as long as the process. */
struct pyroscope *pyroscope_new(const struct settings *settings, struct push_queue *queue);

void pyroscope_add(struct pyroscope *pyroscope, const struct report *report, bool ends_segment);
