/* What a uprobe's trap costs here. It differs a hundredfold between machines. */
#pragma once

#include "uprobes.h"

/* Times a probe on a function of our own. It runs the program of `options`, with arming 0 and in
 * the first row of that target; its other fields are ignored. On failure, a usual figure. */
double trap_cost_measure_ns(struct uprobes *uprobes, struct probe_set_options options);

/* It does nothing, and begins with an instruction that is cheap to probe. Each CPU has its own. */
__attribute__((visibility("hidden"))) void probed_function(void);
