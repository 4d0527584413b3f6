/* Starts the process that speaks HTTP, without privileges, and sends it messages. */
#pragma once

#include "serving.h"

#include <allocbpf/serve_protocol.h>
#include <jansson.h>

struct helper {
    int fd;
    char *url; /* that it listens at, or NULL */
};

/* Before we give up the privilege to change users. The caller owns the result, and freeing it waits
 * a few seconds at most for what is left to push. Returns NULL and sets `error` on failure. */
struct helper *helper_start(const struct serving *serving, const struct rules *rules,
                            GError **error);
void helper_free(struct helper *helper);

/* Both return false if the helper is behind or gone. The second takes over `json`. */
bool helper_send(const struct helper *helper, struct helper_message message, int fd);
bool helper_send_json(const struct helper *helper, struct helper_message message, json_t *json);
