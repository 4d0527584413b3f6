/* Mono's answers to the symbolizer's questions. */
#pragma once

#include "layout.h"
#include "managed.h"

/* Checks the layout against the live process, as far as it has started up. Returns NULL and sets
 * `error` to the check that failed. The process must outlive the result. */
struct managed *mono_managed_new(const struct mono_view *mono, GError **error);
