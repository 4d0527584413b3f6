/* The paths of --listen. Each connection has a thread, so a slow one holds up no other. */
#pragma once

#include "profiles.h"
#include "push_queue.h"
#include "status.h"

struct server {
    const struct settings *settings;
    struct status *status;
    struct profiles *profiles;
    struct push_queue *queue; /* or NULL */
};

/* `server` must last as long as the process. */
bool http_serve(const struct server *server, int listener_fd);
