/* The processes and their figures, as /targets and /metrics give them. Any thread may call these.
 */
#pragma once

#include "settings.h"

/* It lasts as long as the process. */
struct status *status_new(const struct settings *settings);

/* Takes over `json`. */
void status_update(struct status *status, json_t *json, uint64_t time_ns);

bool status_has_process(struct status *status, uint32_t pid);

/* Each is scraped at `host`. The caller owns the result. */
GBytes *status_targets(struct status *status, const char *host);

/* Of that process, or with 0 of all. Takes over `more`, an object with the helper's own figures. */
GBytes *status_metrics(struct status *status, uint32_t pid, json_t *more);
