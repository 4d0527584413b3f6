/* An EventPipe session over the runtime's diagnostics socket. It needs no setting, so a launched
 * runtime never waits for us, and the runtime ends it by itself if we die. */
#pragma once

#include "runtime.h"

/* As runtime_ops.open_events. `source` is the name of an EventSource. */
struct event_stream *coreclr_open_events(const struct runtime *runtime, const char *source,
                                         struct program_event_sink sink,
                                         const atomic_bool *is_stopping, GError **error);
