/* What is live so far, so that the next segment of a recording can begin with it. */
#pragma once

#include <allocbpf/event.h>

struct survivors;

/* The caller owns the result. */
struct survivors *survivors_new(void);
void survivors_free(struct survivors *survivors);

/* An EVENT_OUTCOME. */
void survivors_note(struct survivors *survivors, const struct event *event);

void survivors_forget(struct survivors *survivors, uint32_t pid);

/* Emits each thread, type and stack that has any as OUTCOME_CARRIED. */
void survivors_carry(const struct survivors *survivors, uint64_t time_ns, struct event_sink sink);
