/* A request's route and trace id, as they are shown. */
#pragma once

#include <allocbpf/flow.h>
#include <stdbool.h>

#define TRACE_BYTES (TRACE_UNITS + 1)

#define ROUTE_NONE "[no route]" /* it has ended without an endpoint that has a template */

/* Such as "GET /orders/{id}", which the caller frees. NULL if it has none. */
char *request_route(const struct request_text *text);

/* Leaves "" unless it is a W3C trace id. */
void request_trace(const struct request_text *text, char trace[static TRACE_BYTES]);
