/* Down from a request's outermost box, to what it is waiting for. */
#pragma once

#include "flow/flow_reader.h"
#include "request_book.h"

/* PART_RUNNING says only that it is on a thread. */
struct request_place await_walk(struct flow_reader *reader, struct catalog *catalog, uint64_t root);
