/* Where ASP.NET Core keeps what is known of a request. */
#pragma once

#include "coreclr/objects.h"

#include <allocbpf/flow.h>

#define HOSTING "Microsoft.AspNetCore.Hosting.dll"
#define ROOT_MACHINE ".Internal.Http.HttpProtocol+<ProcessRequests>" /* a part of its name */
#define KESTREL "Microsoft.AspNetCore.Server.Kestrel.Core.dll"

/* Fills in what has been loaded since the last call. Most types are loaded by the first request. */
void http_layout_find(struct coreclr_objects *objects, struct http_layout *http);

/* Whether only trace ids may be missing. */
bool http_layout_is_whole(const struct http_layout *http);
