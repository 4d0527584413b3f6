/* Finds the box that a request has got since it began. Nothing leads from a request to its box, but
 * that was made by the same thread, and so lies near where the thread was allocating. */
#pragma once

#include "flow/flow_reader.h"
#include "requests_records.h"

/* From any thread that has allocated. Its module is 0 if it is not found. */
void find_allocation_path(struct flow_reader *reader, const struct runtime *runtime,
                          uint64_t thread_pointer, struct allocation_path *path);

/* 0 if it is not found. A search that is only nearby takes microseconds. */
uint64_t search_for_root(struct flow_reader *reader, const struct allocation_path *path,
                         const struct in_flight *request, bool is_nearby);
