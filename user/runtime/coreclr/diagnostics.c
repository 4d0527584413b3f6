#include "diagnostics.h"

#include "nettrace.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_BYTES 20
#define REPLY_OK 0x00ff
#define ANSWER_S 10
#define FINISH_NS (60 * NS_PER_S)

#define BUFFER_MB 256 /* the most that the runtime holds for us; it takes them as needed */
#define FORMAT_NETTRACE 1
#define LEVEL_VERBOSE 5

#define READ_BYTES (64U << 10)
#define READS_AT_A_TIME 64

/* The set in the low byte, and the command in the high one. */
enum command {
    STOP_TRACING = 0x0102,
    COLLECT_TRACING_2 = 0x0302,
    COLLECT_TRACING_3 = 0x0402, /* from .NET 9; it can leave out each event's stack */
};

struct session {
    struct event_stream stream;
    const struct process *process;
    struct nettrace *trace;
    uint64_t id;
    bool has_ended;
};

static char *socket_path(const struct process *process)
{
    pid_t pid = process_pid(process);
    g_autofree char *directory = proc_variable(pid, "TMPDIR");
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", pid);
    g_autofree char *working = g_file_read_link(link, NULL);
    g_autofree char *path = g_strdup_printf("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket",
                                            directory && *directory ? directory : "/tmp",
                                            process_own_pid(process), proc_start_ticks(pid));

    return g_canonicalize_filename(path, working && *working == '/' ? working : "/");
}

/* Others can write to that directory, so it matters who is listening. Returns -1 and sets errno. */
static int connect_to(const struct process *process, const char *path)
{
    const struct timeval patience = {ANSWER_S};
    struct sockaddr_un address = {AF_UNIX};
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);
    int path_fd = process_open_path(process, path, false);

    if (path_fd < 0)
        return -1;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));

    int cause = connect(fd, (struct sockaddr *)&address, sizeof(address)) ? errno : 0;

    close(path_fd);
    if (!cause &&
        (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != process_pid(process)))
        cause = EADDRINUSE;
    if (!cause)
        return fd;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

static void put(GByteArray *message, uint64_t number, guint size)
{
    number = GUINT64_TO_LE(number);
    g_byte_array_append(message, (const uint8_t *)&number, size);
}

static bool send_command(int fd, enum command command, const GByteArray *payload)
{
    g_autoptr(GByteArray) message = g_byte_array_new();

    g_byte_array_append(message, (const uint8_t *)MAGIC, sizeof(MAGIC));
    put(message, HEADER_BYTES + payload->len, 2);
    put(message, command, 4);
    g_byte_array_append(message, payload->data, payload->len);
    return send(fd, message->data, message->len, MSG_NOSIGNAL) == message->len;
}

/* Returns the session's id, or 0. */
static uint64_t start_tracing(int fd, enum command command, const char *source)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    glong units = 0;
    g_autofree gunichar2 *name = g_utf8_to_utf16(source, -1, NULL, &units, NULL);
    uint8_t bytes[HEADER_BYTES + sizeof(uint64_t)];
    struct cursor reply = cursor_over(bytes, sizeof(bytes));

    put(payload, BUFFER_MB, 4);
    put(payload, FORMAT_NETTRACE, 4);
    put(payload, 0, command == COLLECT_TRACING_3 ? 2 : 1); /* no rundown, and no stacks */
    put(payload, 1, 4);                                    /* providers */
    put(payload, UINT64_MAX, 8);                           /* keywords */
    put(payload, LEVEL_VERBOSE, 4);
    put(payload, (uint64_t)units + 1, 4);
    for (glong i = 0; name && i <= units; i++)
        put(payload, name[i], 2);
    put(payload, 0, 4); /* no arguments */
    if (!send_command(fd, command, payload) ||
        recv(fd, bytes, sizeof(bytes), MSG_WAITALL) != sizeof(bytes) ||
        cursor_uint_at(reply, sizeof(MAGIC) + 2, 2) != REPLY_OK)
        return 0;
    return cursor_uint_at(reply, HEADER_BYTES, sizeof(uint64_t));
}

static bool read_stream(struct event_stream *stream)
{
    struct session *session = (struct session *)stream;
    uint8_t bytes[READ_BYTES];

    for (int i = 0; i < READS_AT_A_TIME && !session->has_ended; i++) {
        ssize_t size = recv(stream->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        session->has_ended =
            size <= 0 ||
            !nettrace_feed(session->trace, cursor_over(bytes, (size_t)size), &stream->progress);
    }
    if (session->has_ended)
        shutdown(stream->fd, SHUT_RDWR); /* or the runtime would wait for us to read on */
    return !session->has_ended;
}

static void finish(struct event_stream *stream)
{
    struct session *session = (struct session *)stream;
    g_autofree char *path = socket_path(session->process);
    g_autoptr(GByteArray) payload = g_byte_array_new();
    int fd = read_stream(stream) ? connect_to(session->process, path) : -1;
    uint64_t end_ns = now_ns() + FINISH_NS;

    put(payload, session->id, sizeof(session->id));
    if (fd >= 0)
        send_command(fd, STOP_TRACING, payload);
    while (read_stream(stream) && now_ns() < end_ns &&
           poll(&(struct pollfd){stream->fd, POLLIN}, 1, ANSWER_S * 1000))
        continue;
    if (fd >= 0)
        close(fd);
}

static void free_session(struct event_stream *stream)
{
    nettrace_free(((struct session *)stream)->trace);
    close(stream->fd);
    g_free(stream);
}

struct event_stream *coreclr_open_events(const struct runtime *runtime, const char *source,
                                         struct program_event_sink sink, GError **error)
{
    static const struct event_stream_ops ops = {read_stream, finish, free_session,
                                                "System.Diagnostics.Tracing."};
    g_autofree char *path = socket_path(runtime->process);
    struct session session = {{&ops, connect_to(runtime->process, path)}, runtime->process};

    if (session.stream.fd < 0) {
        fail(
            error, ERROR_FAILED,
            "its diagnostics socket, %s, cannot be used: %s.\nStart it without "
            "DOTNET_EnableDiagnostics=0 and with a short, writable TMPDIR, or use --window marker.",
            path, errno == EADDRINUSE ? "another process listens there" : g_strerror(errno));
        return NULL;
    }
    session.id = start_tracing(
        session.stream.fd,
        g_str_has_prefix(runtime->description, ".NET 8.") ? COLLECT_TRACING_2 : COLLECT_TRACING_3,
        source);
    if (!session.id) {
        close(session.stream.fd);
        fail(error, ERROR_FAILED,
             "its runtime did not turn on the events of %s.\nIf the process is stopped, let it go "
             "on. Otherwise end some of its tracing sessions, or use --window marker.",
             source);
        return NULL;
    }
    session.trace = nettrace_new(source, sink);
    return g_memdup2(&session, sizeof(session));
}
