/* allocbpf-serve: speaks HTTP for a recording, which starts it without privileges. It ends when the
 * recording does. */
#include "http.h"
#include "pyroscope.h"

#include <allocbpf/serve_protocol.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MMAP_THRESHOLD_BYTES (128 << 10)
#define ARENAS 2
#define RESTART_MS 1000

static void say_a_word(void)
{
    send(HELPER_LINK_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* NULL once the recording has ended. */
static GBytes *receive(struct helper_message *message)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr parcel = {.msg_iov = &(struct iovec){message, sizeof(*message)},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    int fd = -1;

    if (recvmsg(HELPER_LINK_FD, &parcel, 0) != sizeof(*message))
        return NULL;
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));

    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);

    close_if_open(fd);
    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

static json_t *json_of(GBytes *bytes)
{
    return json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
}

static void take_piece(const struct server *server, struct pyroscope *pyroscope, GBytes *piece,
                       struct helper_message message)
{
    const struct format *format = served_pprof_format();
    g_autoptr(Results) results = replay(&(GList){piece}, &server->settings->rules, format);

    if (pyroscope)
        pyroscope_add(pyroscope, results_report(results, format),
                      message.kind == MESSAGE_LAST_PIECE);
    if (server->settings->listens)
        profiles_add(server->profiles, piece, g_steal_pointer(&results), message.time_ns);
}

/* Other threads may be in the middle of a request when it ends. */
G_GNUC_NORETURN static void work(const struct settings *settings)
{
    struct server server = {settings, status_new(settings), profiles_new(settings, say_a_word),
                            settings->push_url ? push_queue_new(settings) : NULL};
    struct pyroscope *pyroscope = server.queue ? pyroscope_new(settings, server.queue) : NULL;
    struct helper_message message;

    if (settings->listens && !http_serve(&server, HELPER_LISTENER_FD))
        _exit(EXIT_FAILURE);
    for (GBytes *bytes; (bytes = receive(&message)); g_bytes_unref(bytes)) {
        if (message.kind == MESSAGE_STATUS)
            status_update(server.status, json_of(bytes), message.time_ns);
        else
            take_piece(&server, pyroscope, bytes, message);
    }
    if (server.queue)
        push_queue_drain(server.queue);
    _exit(EXIT_SUCCESS);
}

/* The recording has given up the privilege to start another. */
G_GNUC_NORETURN static void supervise(const struct settings *settings)
{
    for (;;) {
        pid_t worker = fork();
        int status;

        if (!worker)
            work(settings);
        if (worker > 0 && waitpid(worker, &status, 0) == worker && !status)
            break;
        fputs("allocbpf: warning: " HELPER_NAME " has failed, and starts again.\n", stderr);
        if (poll(&(struct pollfd){HELPER_LINK_FD, POLLRDHUP}, 1, RESTART_MS))
            break;
    }
    _exit(EXIT_SUCCESS);
}

int main(void)
{
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1};
    struct helper_message message;

    prctl(PR_SET_DUMPABLE, 0); /* others may run as the same user */
    prctl(PR_SET_NAME, HELPER_NAME);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_ARENA_MAX, ARENAS);
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    say_a_word();

    g_autoptr(GBytes) first = receive(&message);

    if (!first) {
        fputs("allocbpf starts " HELPER_NAME
              " itself: see --listen and --push in allocbpf --help.\n",
              stderr);
        _exit(EXIT_FAILURE);
    }

    struct settings settings = settings_of(json_of(first));

    supervise(&settings);
}
