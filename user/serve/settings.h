/* What the recording has told the helper at the start. */
#pragma once

#include "rules.h"

#include <jansson.h>

struct settings {
    bool listens, is_local;
    const char *token, *push_url; /* either may be NULL */
    json_t *labels;               /* an object of texts */
    struct rules rules;
};

/* `json` must outlive the result, which lasts as long as the process. */
struct settings settings_of(const json_t *json);

/* A process's own labels, and those of --label. The caller owns the result. */
json_t *settings_labels_with(const struct settings *settings, json_t *own);
