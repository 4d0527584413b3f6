/* Where a stack turns from whoever completed a task, or from the thread pool, to the work that was
 * waiting. It goes by the class library's names, from the outermost frame inwards. */
#pragma once

#include <allocbpf/location.h>
#include <allocbpf/method_form.h>

/* What a method's name says: a set of private bits. */
uint8_t resumption_role_of(const char *name, enum method_form form);

/* Takes the next frame. `state` is 0 before the outermost, and else what its caller left. Returns
 * whether the frames so far have no part in this one's work. */
bool resumption_step(uint8_t *state, uint8_t role, const struct event_location *location);
