/* The log that --baseline names. It is read first, so that a bad one wastes no recording. */
#pragma once

#include "options.h"

struct baseline;

/* Without that option it has only the rules. `options` must outlive the result, which the caller
 * owns. Returns NULL, having said why, if the log cannot serve. */
struct baseline *baseline_read(const struct options *options);
void baseline_free(struct baseline *baseline);
DEFINE_AUTOPTR(Baseline, baseline)

/* Those of the options, with the baseline in them. */
const struct rules *baseline_rules(const struct baseline *baseline);
