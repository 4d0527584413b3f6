#include "eventpipe.h"

#include "diagnostics_socket.h"
#include "nettrace.h"
#include "stream_wait.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define BUFFER_MB 256 /* the most that the runtime holds for us; it takes them as needed */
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
    char *path; /* of the socket */
    uint8_t reply[HEADER_BYTES + sizeof(uint64_t)];
    size_t reply_bytes;
    uint64_t id; /* 0 until the runtime has said yes */
    struct nettrace *trace;
    bool has_ended, awaits_stop;
};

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
    g_autofree gunichar2 *name = g_utf8_to_utf16(options->events.source, -1, NULL, &units, NULL);

    put(payload, BUFFER_MB, 4);
    put(payload, FORMAT_NETTRACE, 4);
    put(payload, 0, command == COLLECT_TRACING_3 ? 2 : 1); /* no rundown, and no stacks */
    put(payload, 1, 4);                                    /* providers */
    put(payload, options->events.keywords, 8);
    put(payload, LEVEL_VERBOSE, 4);
    put(payload, (uint64_t)units + 1, 4);
    for (glong i = 0; name && i <= units; i++)
        put(payload, name[i], 2);
    put(payload, 0, 4); /* no arguments */
    return send_command(fd, command, payload);
}

/* A stopped process would carry out the request when it goes on, long after we have gone. */
static bool check_running(const struct process *process, GError **error)
{
    return !process_is_stopped(process_pid(process)) ||
           fail(error, ERROR_FAILED,
                "it is stopped, so its runtime cannot answer.\nLet it go on with: kill -CONT %d",
                process_pid(process));
}

bool eventpipe_check(const struct runtime *runtime, GError **error)
{
    g_autofree char *path = diagnostics_socket_path(runtime->process);
    int fd = process_open_path(runtime->process, path, false);
    bool is_usable =
        (fd >= 0 && !faccessat(fd, "", W_OK, AT_EACCESS | AT_EMPTY_PATH)) ||
        diagnostics_socket_fail(runtime->process, path, "do without --window NAME", error);

    close_if_open(fd);
    return is_usable && check_running(runtime->process, error);
}

/* How far its CLOCK_MONOTONIC, which stamps its events, is ahead of the kernel's. */
static int64_t clock_offset_ns(pid_t pid)
{
    g_autofree char *offsets = proc_read(pid, "timens_offsets", NULL);
    char *rest = offsets ? strstr(offsets, "monotonic") : NULL;

    if (!rest)
        return 0;

    int64_t seconds = g_ascii_strtoll(rest + strlen("monotonic"), &rest, 10);

    return seconds * (int64_t)NS_PER_S + g_ascii_strtoll(rest, NULL, 10);
}

struct eventpipe *eventpipe_open(const struct runtime *runtime,
                                 const struct eventpipe_options *options, GError **error)
{
    if (!check_running(runtime->process, error))
        return NULL;

    g_autofree char *path = diagnostics_socket_path(runtime->process);
    struct eventpipe session = {runtime->process,
                                diagnostics_socket_connect(runtime->process, path), -1};
    bool is_old = g_str_has_prefix(runtime->description, ".NET 8.");

    if (session.fd < 0) {
        diagnostics_socket_fail(runtime->process, path, options->alternative, error);
        return NULL;
    }
    session.path = g_steal_pointer(&path);
    session.has_ended =
        !ask_to_trace(session.fd, is_old ? COLLECT_TRACING_2 : COLLECT_TRACING_3, options);
    session.trace = nettrace_new(options->events.source, options->sink);
    nettrace_set_clock_offset(session.trace, clock_offset_ns(process_pid(runtime->process)));
    return g_memdup2(&session, sizeof(session));
}

void eventpipe_free(struct eventpipe *session)
{
    close_if_open(session->stop_fd);
    close(session->fd);
    nettrace_free(session->trace);
    g_free(session->path);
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

    g_autoptr(GByteArray) payload = g_byte_array_new();

    put(payload, session->id, sizeof(session->id));
    session->stop_fd = diagnostics_socket_connect(session->process, session->path);
    if (session->stop_fd >= 0)
        send_command(session->stop_fd, STOP_TRACING, payload);
}
