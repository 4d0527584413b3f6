/* Where in a thread's real stack its flow was resumed. */
#pragma once

#include <allocbpf/flow.h>
#include <allocbpf/symbolizer.h>

/* How many of the innermost frames are the runner's own. `move_next` is that of a RUNNER_BOX, or
 * NULL. Gives 0 if the frames do not bear the flow out: a stale word in a stack can lead to what
 * another thread runs. */
size_t frames_of_runner(const struct flow_record *flow, const struct symbol *move_next,
                        const struct stack_sample *sample, const struct stack_frame *frames,
                        size_t count);
