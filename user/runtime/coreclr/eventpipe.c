#include "eventpipe.h"

#include "nettrace.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_BYTES 20
#define REPLY_OK 0x00ff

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

struct eventpipe {
    const struct process *process;
    int fd, stop_fd;
    uint8_t reply[HEADER_BYTES + sizeof(uint64_t)];
    size_t reply_bytes;
    uint64_t id; /* 0 until the runtime has said yes */
    struct nettrace *trace;
    bool has_ended, awaits_stop;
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
    const struct timeval patience = {EVENTPIPE_ANSWER_S};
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

static bool ask_to_trace(int fd, enum command command, const struct eventpipe_options *options)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    glong units = 0;
    g_autofree gunichar2 *name = g_utf8_to_utf16(options->provider, -1, NULL, &units, NULL);

    put(payload, options->buffer_mb, 4);
    put(payload, FORMAT_NETTRACE, 4);
    put(payload, 0, command == COLLECT_TRACING_3 ? 2 : 1); /* no rundown, and no stacks */
    put(payload, 1, 4);                                    /* providers */
    put(payload, options->keywords, 8);
    put(payload, LEVEL_VERBOSE, 4);
    put(payload, (uint64_t)units + 1, 4);
    for (glong i = 0; name && i <= units; i++)
        put(payload, name[i], 2);
    put(payload, 0, 4); /* no arguments */
    return send_command(fd, command, payload);
}

static bool fail_to_connect(const char *path, const char *alternative, GError **error)
{
    return fail(error, ERROR_FAILED, "its diagnostics socket, %s, cannot be used: %s.\n%s, or %s.",
                path, errno == EADDRINUSE ? "another process listens there" : g_strerror(errno),
                errno == EACCES ? "Run allocbpf with sudo or as the process's user"
                                : "Start it without DOTNET_EnableDiagnostics=0 and with a short, "
                                  "writable TMPDIR",
                alternative);
}

bool eventpipe_check(const struct runtime *runtime, GError **error)
{
    g_autofree char *path = socket_path(runtime->process);
    int fd = process_open_path(runtime->process, path, false);
    bool is_usable = (fd >= 0 && !faccessat(fd, "", W_OK, AT_EACCESS | AT_EMPTY_PATH)) ||
                     fail_to_connect(path, "do without --heap-shot and --window NAME", error);

    if (fd >= 0)
        close(fd);
    return is_usable;
}

struct eventpipe *eventpipe_open(const struct runtime *runtime,
                                 const struct eventpipe_options *options, GError **error)
{
    g_autofree char *path = socket_path(runtime->process);
    struct eventpipe session = {runtime->process, connect_to(runtime->process, path), -1};
    bool is_old = g_str_has_prefix(runtime->description, ".NET 8.");

    if (session.fd < 0) {
        fail_to_connect(path, options->alternative, error);
        return NULL;
    }
    session.has_ended =
        !ask_to_trace(session.fd, is_old ? COLLECT_TRACING_2 : COLLECT_TRACING_3, options);
    session.trace = nettrace_new(options->provider, options->sink);
    return g_memdup2(&session, sizeof(session));
}

void eventpipe_free(struct eventpipe *session)
{
    if (session->stop_fd >= 0)
        close(session->stop_fd);
    close(session->fd);
    nettrace_free(session->trace);
    g_free(session);
}

int eventpipe_fd(const struct eventpipe *session)
{
    return session->fd;
}

/* Returns false if the answer is no. */
static bool take_reply(struct eventpipe *session, struct cursor *bytes)
{
    struct cursor reply = cursor_over(session->reply, sizeof(session->reply));

    while (session->reply_bytes < reply.size && cursor_left(bytes))
        session->reply[session->reply_bytes++] = (uint8_t)cursor_uint(bytes, 1);
    if (session->reply_bytes == reply.size)
        session->id = cursor_uint_at(reply, HEADER_BYTES, sizeof(uint64_t));
    if (session->reply_bytes < HEADER_BYTES ||
        cursor_uint_at(reply, sizeof(MAGIC) + 2, 2) == REPLY_OK)
        return true;
    session->id = 0;
    return false;
}

bool eventpipe_read(struct eventpipe *session, struct stream_progress *progress)
{
    uint8_t bytes[READ_BYTES];

    for (int i = 0; i < READS_AT_A_TIME && !session->has_ended; i++) {
        /* The answer is read alone, so that the caller hears of it before any event. */
        size_t most = session->id ? sizeof(bytes) : sizeof(session->reply) - session->reply_bytes;
        ssize_t size = recv(session->fd, bytes, most, MSG_DONTWAIT);
        struct cursor fresh = cursor_over(bytes, (size_t)MAX(size, 0));

        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (session->id) {
            session->has_ended = size <= 0 || !nettrace_feed(session->trace, fresh, progress);
        } else {
            session->has_ended = size <= 0 || !take_reply(session, &fresh);
            break;
        }
    }
    if (!session->has_ended)
        return true;
    if (!session->awaits_stop) {
        shutdown(session->fd, SHUT_RDWR); /* or the runtime would wait for us to read on */
        /* It is done once it has answered the request to stop. The caller polls for that now. */
        session->awaits_stop =
            session->stop_fd >= 0 && dup3(session->stop_fd, session->fd, O_CLOEXEC) >= 0;
    }
    return session->awaits_stop && recv(session->fd, bytes, 1, MSG_DONTWAIT | MSG_PEEK) < 0 &&
           errno == EAGAIN;
}

bool eventpipe_has_begun(const struct eventpipe *session)
{
    return session->id;
}

void eventpipe_stop(struct eventpipe *session)
{
    if (!session->id || session->has_ended || session->stop_fd >= 0)
        return;

    g_autofree char *path = socket_path(session->process);
    g_autoptr(GByteArray) payload = g_byte_array_new();

    put(payload, session->id, sizeof(session->id));
    session->stop_fd = connect_to(session->process, path);
    if (session->stop_fd >= 0)
        send_command(session->stop_fd, STOP_TRACING, payload);
}
