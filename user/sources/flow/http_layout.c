#include "http_layout.h"

#include <stddef.h>

#define ROUTING "Microsoft.AspNetCore.Routing.dll"
#define DIAGNOSTICS "System.Diagnostics.DiagnosticSource.dll"
#define ACTIVITY "System.Diagnostics.Activity"
#define TRANSPORT "Microsoft.AspNetCore.Server.Kestrel.Transport.Sockets.dll"
#define SOCKET_CONNECTION "*.Internal.SocketConnection"
#define PROTOCOL "*.Internal.Http.HttpProtocol"
#define HOST_CONTEXT "*.HostingApplication+Context"

#define AT(member) offsetof(struct http_layout, member)

static const struct row {
    const char *file, *type, *field;
    size_t place;
} rows[] = {
    {KESTREL, PROTOCOL, "_endpoint", AT(protocol_endpoint)},
    {KESTREL, PROTOCOL, "Method", AT(protocol_method)},
    {KESTREL, PROTOCOL, "_context", AT(protocol_connection)},
    {KESTREL, PROTOCOL, "_requestProcessingStatus", AT(protocol_status)},
    {KESTREL, PROTOCOL, "_connectionAborted", AT(protocol_aborted)},
    {KESTREL, "*.HttpConnectionContext", "ConnectionId", AT(connection_id)},
    {KESTREL, "*.HttpConnectionContext", "ConnectionContext", AT(connection_transport)},
    {TRANSPORT, SOCKET_CONNECTION, "_socket", AT(transport_socket)},
    {"System.Net.Sockets.dll", "System.Net.Sockets.Socket", "_handle", AT(socket_handle)},
    {CORE_LIBRARY, "System.Runtime.InteropServices.SafeHandle", "handle", AT(handle_descriptor)},
    {ROUTING, "*.RouteEndpoint", "RoutePattern", AT(endpoint_pattern)},
    {ROUTING, "*.RouteEndpoint", "DisplayName", AT(endpoint_name)},
    {ROUTING, "*.RoutePattern", "RawText", AT(pattern_text)},
    {HOSTING, HOST_CONTEXT, "HttpContext", AT(host_http_context)},
    {DIAGNOSTICS, ACTIVITY, "_traceId", AT(activity_trace)},
    {DIAGNOSTICS, ACTIVITY, "Parent", AT(activity_parent)},
    {CORE_LIBRARY, "System.Threading.ExecutionContext", "m_localValues", AT(context_values)},
    {CORE_LIBRARY, "*.Task+ContingentProperties", "m_capturedContext", AT(properties_context)},
};

static void find_machine(struct coreclr_objects *objects, struct http_layout *http)
{
    uint64_t machine = coreclr_type_named(objects, KESTREL, "*" ROOT_MACHINE "*");
    int protocol = (int)coreclr_offset(objects, machine, "<>4__this");
    int state = (int)coreclr_offset(objects, machine, "<>1__state");
    int application = (int)coreclr_offset(objects, machine, "application");
    int builder = (int)coreclr_offset(objects, machine, "<>t__builder");

    if (protocol && state && application && builder) {
        http->machine_box = (int16_t)(builder - protocol);
        http->machine_protocol = (uint16_t)(protocol - OBJECT_FIELDS_OFFSET);
        http->machine_state = (int16_t)(state - protocol);
        http->machine_application = (int16_t)(application - protocol);
    }
}

/* The host's context has the activity itself, or else a feature that has. */
static void find_activity(struct coreclr_objects *objects, struct http_layout *http)
{
    uint64_t context = coreclr_type_named(objects, HOSTING, HOST_CONTEXT);

    http->host_activity = (uint16_t)coreclr_offset(objects, context, "Activity");
    if (http->host_activity)
        return;
    http->feature_activity = (uint16_t)coreclr_offset(
        objects, coreclr_type_named(objects, HOSTING, "*.HttpActivityFeature"), "Activity");
    if (http->feature_activity)
        http->host_activity = (uint16_t)coreclr_offset(objects, context, "HttpActivityFeature");
}

/* Its collection of features is the HttpProtocol. */
static void find_features(struct coreclr_objects *objects, struct http_layout *http)
{
    uint64_t context =
        coreclr_type_named(objects, "Microsoft.AspNetCore.Http.dll", "*.DefaultHttpContext");
    uint64_t references =
        coreclr_type_named(objects, "Microsoft.Extensions.Features.dll", "*.FeatureReferences`1");
    uint32_t start = coreclr_offset(objects, context, "_features");
    struct coreclr_field collection;

    if (start && coreclr_field(objects, references, "Collection", &collection))
        http->http_context_protocol = (uint16_t)(start + collection.offset);
}

static void find_type(struct coreclr_objects *objects, const char *file, const char *name,
                      __u64 *type)
{
    *type = *type ? *type : coreclr_type_named(objects, file, name);
}

void http_layout_find(struct coreclr_objects *objects, struct http_layout *http)
{
    find_type(objects, HOSTING, "*.HostingApplication", &http->application_type);
    if (!http->application_type)
        return;
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        uint16_t *offset = G_STRUCT_MEMBER_P(http, row->place);

        if (!*offset)
            *offset = (uint16_t)coreclr_offset(
                objects, coreclr_type_named(objects, row->file, row->type), row->field);
    }
    find_type(objects, ROUTING, "*.RouteEndpoint", &http->route_endpoint_type);
    find_type(objects, DIAGNOSTICS, ACTIVITY, &http->activity_type);
    find_type(objects, TRANSPORT, SOCKET_CONNECTION, &http->socket_connection_type);
    if (!http->machine_state)
        find_machine(objects, http);
    if (!http->host_activity)
        find_activity(objects, http);
    if (!http->http_context_protocol)
        find_features(objects, http);
}

bool http_layout_is_whole(const struct http_layout *http)
{
    return http->protocol_endpoint && http->connection_id && http->pattern_text &&
           http->route_endpoint_type && http->machine_state && http->http_context_protocol &&
           http->host_http_context;
}
