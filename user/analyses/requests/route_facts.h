/* The facts of routes. page/routes.ts makes their tables from these, as route_rows.c does. */
#pragma once

#include "request_sums.h"

/* Takes an EVENT_REQUEST. The detail of `key` is its class of latencies. */
void route_facts_add(const struct requests *requests, struct site_key key,
                     const struct event *event);

void route_facts_break_down(const struct requests *requests, struct report *report);
