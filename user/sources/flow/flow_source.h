/* Logical stacks, and the labels of requests. See docs/internals/requests.md. */
#pragma once

#include "flow_reader.h"
#include "source.h"

/* The reader of the recorder's thread, for the same target as `peer`. NULL if that has no flows. */
struct flow_reader *flow_reader_of(const struct source_state *peer);

/* Looks for the parts of ASP.NET Core that it has loaded since the last look, if any are lacking.
 */
void flow_update_layout(const struct source_state *peer);

/* Tells BPF of a type, without waiting to be asked. */
void flow_teach_type(const struct source_state *peer, uint64_t handle);
