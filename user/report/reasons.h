/* Why an allocation site allocates, and the usual cure. */
#pragma once

#include "site_key.h"

/* It goes by the whole stack, whatever a view hides. */
enum alloc_reason reason_of(const struct recording *recording, struct site_key key);

/* As JSON has it. "" for REASON_UNKNOWN. */
const char *reason_name(enum alloc_reason reason);

/* A line that begins with its name, or "" if the source shows the allocation anyway. */
const char *reason_cure(enum alloc_reason reason);
