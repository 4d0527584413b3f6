#include "http.h"

#include <allocbpf/error.h>
#include <allocbpf/serve_protocol.h>
#include <allocbpf/units.h>
#include <microhttpd.h>

#define MAX_CONNECTIONS 1000
#define IDLE_S 30
#define THREAD_STACK_BYTES (8 * MIB)
#define MAX_SECONDS 600
#define PPROF_PATH "/debug/pprof/"

struct reply {
    unsigned status;
    const char *type;
    GBytes *body;
};

G_GNUC_PRINTF(2, 3) static struct reply refuse(unsigned status, const char *format, ...)
{
    GString *text = g_string_new(NULL);
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    return (struct reply){status, "text/plain; charset=utf-8",
                          g_string_free_to_bytes(g_string_append_c(text, '\n'))};
}

static struct reply reply_with(const char *type, GBytes *body, GError *const *error)
{
    if (body)
        return (struct reply){MHD_HTTP_OK, type, body};
    return refuse((*error)->code == ERROR_USAGE ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE,
                  "%s", (*error)->message);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

    return value ? value : "";
}

/* By digests, so that the time that it takes tells nothing of the secret. */
static bool is_secret(const char *guess, const char *secret)
{
    g_autofree char *a = g_compute_checksum_for_string(G_CHECKSUM_SHA256, guess, -1);
    g_autofree char *b = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);

    return !strcmp(a, b);
}

/* A browser can only send it as a password. */
static bool has_token(struct MHD_Connection *connection, const char *token)
{
    const char *proof = header(connection, MHD_HTTP_HEADER_AUTHORIZATION), *bearer = "Bearer ";
    char *password = NULL, *user = MHD_basic_auth_get_username_password(connection, &password);
    bool is_right = password ? is_secret(password, token)
                             : !g_ascii_strncasecmp(proof, bearer, strlen(bearer)) &&
                                   is_secret(proof + strlen(bearer), token);

    MHD_free(user);
    MHD_free(password);
    return is_right;
}

/* A web page can point a name of its own at loopback, and would then be let to read the answer. */
static bool is_local_name(const char *host)
{
    return g_regex_match_simple("^(localhost|[0-9.]+|\\[[0-9a-f:.]+\\])(:[0-9]+)?\\z", host,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Leaves `number` alone if it is not given. */
static bool read_number(struct MHD_Connection *connection, const char *name, guint64 most,
                        guint64 *number)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);

    return !text || g_ascii_string_to_unsigned(text, 10, 1, most, number, NULL);
}

static json_t *own_figures(const struct server *server)
{
    json_t *figures =
        json_pack("{sI sI}", "own_cpu_ns", (json_int_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID),
                  "own_resident", (json_int_t)own_resident_bytes());

    if (server->queue)
        push_queue_tell(server->queue, figures);
    return figures;
}

static struct reply route(const struct server *server, struct MHD_Connection *connection,
                          const char *path)
{
    const struct profile_kind *kind =
        g_str_has_prefix(path, PPROF_PATH) ? profile_kind_named(path + strlen(PPROF_PATH)) : NULL;
    g_autoptr(GError) error = NULL;
    guint64 pid = 0, seconds = 0;

    if (!read_number(connection, "pid", INT32_MAX, &pid) ||
        !read_number(connection, "seconds", MAX_SECONDS, &seconds))
        return refuse(MHD_HTTP_BAD_REQUEST,
                      "pid takes a process's id, and seconds a whole number from 1 to %d.",
                      MAX_SECONDS);
    if (pid && !status_has_process(server->status, (uint32_t)pid))
        return refuse(MHD_HTTP_NOT_FOUND, "process %u is not being recorded: see /targets.",
                      (unsigned)pid);
    if (kind)
        return reply_with(
            "application/octet-stream",
            profiles_pprof(server->profiles, kind, (uint32_t)pid, (unsigned)seconds, &error),
            &error);
    if (!strcmp(path, "/"))
        return reply_with("text/html; charset=utf-8", profiles_page(server->profiles, &error),
                          &error);
    if (!strcmp(path, "/targets"))
        return (struct reply){
            MHD_HTTP_OK, "application/json",
            status_targets(server->status, header(connection, MHD_HTTP_HEADER_HOST))};
    if (!strcmp(path, "/metrics"))
        return (struct reply){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                              status_metrics(server->status, (uint32_t)pid, own_figures(server))};
    return refuse(MHD_HTTP_NOT_FOUND, "There are /, /targets, /metrics, and " PPROF_PATH
                                      "allocs, heap, profile and mutex.");
}

static struct reply answer(const struct server *server, struct MHD_Connection *connection,
                           const char *method, const char *path)
{
    const struct settings *settings = server->settings;

    if (settings->token && !has_token(connection, settings->token))
        return refuse(MHD_HTTP_UNAUTHORIZED,
                      "Send the token of --token-file, as a bearer token or as the password.");
    if (!settings->token && settings->is_local &&
        !is_local_name(header(connection, MHD_HTTP_HEADER_HOST)))
        return refuse(MHD_HTTP_FORBIDDEN,
                      "Without --token-file, ask for localhost or for an IP address.");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.");
    return route(server, connection, path);
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version,
                                  G_GNUC_UNUSED const char *upload,
                                  G_GNUC_UNUSED size_t *upload_size, G_GNUC_UNUSED void **state)
{
    struct reply reply = answer(server, connection, method, path);
    size_t size = 0;
    const void *body = g_bytes_get_data(reply.body, &size);
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        size, (void *)body, (MHD_ContentReaderFreeCallback)g_bytes_unref, reply.body);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (reply.status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                "Basic realm=\"allocbpf\"");
    if (reply.status != MHD_HTTP_OK) /* pprof then shows the text */
        MHD_add_response_header(response, "X-Go-Pprof", "1");

    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);

    MHD_destroy_response(response);
    return result;
}

bool http_serve(const struct server *server, int listener_fd)
{
    return MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL,
                            NULL, on_request, (void *)server, MHD_OPTION_LISTEN_SOCKET, listener_fd,
                            MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S, MHD_OPTION_THREAD_STACK_SIZE,
                            (size_t)THREAD_STACK_BYTES, MHD_OPTION_END);
}
