#include "helper.h"

#include "privileges.h"

#include <allocbpf/error.h>
#include <allocbpf/text.h>
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_TOKEN_BYTES 8192
#define QUEUE_BYTES 16384 /* about 40 messages */
#define START_MS 10000
#define END_MS 5000

static char *read_token(const char *path, GError **error)
{
    char bytes[MAX_TOKEN_BYTES];
    /* Not with capabilities that the executable has lent to its user. */
    FILE *file = access(path, R_OK) ? NULL : fopen(path, "re");
    size_t size = file ? fread(bytes, 1, sizeof(bytes), file) : 0;
    int cause = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (cause) {
        fail(error, ERROR_FAILED, "cannot read %s: %s.\nGive --token-file a file with the secret.",
             path, g_strerror(cause));
        return NULL;
    }

    g_autofree char *token = size < sizeof(bytes) ? text_decode(bytes, size) : NULL;

    if (token && g_regex_match_simple("^[^[:cntrl:]]+\\z", text_trim(token), 0, 0))
        return g_steal_pointer(&token);
    fail(error, ERROR_FAILED,
         "%s does not hold a token.\nPut the secret in it, alone, on one line.", path);
    return NULL;
}

static char *text_of(const union listen_address *address)
{
    bool is_v6 = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN];

    inet_ntop(address->any.sa_family,
              is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
              sizeof(host));
    return g_strdup_printf("http://%s%s%s:%u", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
                           ntohs(address->v4.sin_port));
}

static int listen_at(union listen_address address, char **url, GError **error)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_open = fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                   !bind(fd, &address.any, sizeof(address)) && !listen(fd, SOMAXCONN) &&
                   !getsockname(fd, &address.any, &(socklen_t){sizeof(address)});
    int cause = errno;

    *url = text_of(&address);
    if (is_open)
        return fd;
    close_if_open(fd);
    fail(error, ERROR_FAILED, "cannot listen at %s: %s.\nGive --listen another port or address.",
         *url, g_strerror(cause));
    return -1;
}

/* By its descriptor, since its user may have no way to its folder. */
static int open_program(GError **error)
{
    static const char *const places[] = {".", "../lib/allocbpf"};
    g_autofree char *own = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(own ? own : "/");

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(folder, places[i], HELPER_NAME, NULL);
        int fd = open(path, O_PATH | O_CLOEXEC);

        if (fd >= 0)
            return fd;
    }
    fail(error, ERROR_FAILED,
         "--listen and --push need " HELPER_NAME ", which is not beside allocbpf or in "
         "../lib/allocbpf.\nInstall the .deb, or build from source.");
    return -1;
}

static void become_nobody(G_GNUC_UNUSED void *unused)
{
    if (!privileges_drop_all())
        _exit(EXIT_FAILURE);
}

static bool wait_for(const struct helper *helper, short events, int patience_ms)
{
    return poll(&(struct pollfd){helper->fd, events}, 1, patience_ms) > 0;
}

/* `fds` are in the order of enum helper_fd. */
static bool spawn(const int *fds, GError **error)
{
    const int numbers[] = {HELPER_LINK_FD, HELPER_PROGRAM_FD, HELPER_LISTENER_FD};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", HELPER_PROGRAM_FD);
    g_autoptr(GError) problem = NULL;

    return g_spawn_async_with_pipes_and_fds("/", (const char *[]){path, HELPER_NAME, NULL}, NULL,
                                            G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL,
                                            become_nobody, NULL, -1, -1, -1, fds, numbers,
                                            G_N_ELEMENTS(numbers) - (fds[2] < 0), NULL, NULL, NULL,
                                            NULL, &problem) ||
           fail(error, ERROR_FAILED,
                "cannot start " HELPER_NAME ": %s.\nEvery user must be allowed to run it.",
                problem->message);
}

static json_t *texts_of(const GPtrArray *texts)
{
    json_t *list = json_array();

    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(list, json_string(texts->pdata[i]));
    return list;
}

static bool greet(const struct helper *helper, const struct serving *serving,
                  const struct rules *rules, const char *token, GError **error)
{
    if (!wait_for(helper, POLLIN, START_MS) || recv(helper->fd, &(char){0}, 1, 0) != 1)
        return fail(error, ERROR_FAILED,
                    HELPER_NAME
                    " did not start.\nIt needs libmicrohttpd and libcurl, and root needs "
                    "CAP_SETUID and CAP_SETGID to run it as nobody.");

    json_t *settings = json_pack(
        "{sb sb ss* ss* so so so sb sb sb}", "listens", helper->url != NULL, "is_local",
        address_is_loopback(&serving->address), "token", token, "push", serving->push_url, "labels",
        texts_of(serving->labels), "ignored", texts_of(rules->ignored), "my_code",
        texts_of(rules->view.my_code), "is_just_my_code", rules->view.is_just_my_code,
        "hides_inlined", rules->view.hides_inlined, "is_physical", rules->view.is_physical);

    return helper_send_json(helper, (struct helper_message){MESSAGE_SETTINGS}, settings) ||
           fail(error, ERROR_FAILED, "cannot talk to " HELPER_NAME ": %s.\nFree some memory.",
                g_strerror(errno));
}

struct helper *helper_start(const struct serving *serving, const struct rules *rules,
                            GError **error)
{
    g_autofree char *token = serving->token_path ? read_token(serving->token_path, error) : NULL;

    if (serving->token_path && !token)
        return NULL;

    struct helper *helper = g_new0(struct helper, 1);
    int ends[] = {-1, -1};

    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    helper->fd = ends[0];
    setsockopt(helper->fd, SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_BYTES}, sizeof(int));

    int fds[] = {ends[1], open_program(error), -1};
    bool is_spawned = fds[1] >= 0 &&
                      (!serving->address.any.sa_family ||
                       (fds[2] = listen_at(serving->address, &helper->url, error)) >= 0) &&
                      spawn(fds, error);

    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        close_if_open(fds[i]);
    if (is_spawned && greet(helper, serving, rules, token, error))
        return helper;
    helper_free(helper);
    return NULL;
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    if (!shutdown(helper->fd, SHUT_WR))
        wait_for(helper, POLLRDHUP, END_MS);
    close_if_open(helper->fd);
    g_free(helper->url);
    g_free(helper);
}

bool helper_send(const struct helper *helper, struct helper_message message, int fd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(fd))];
    } control = {{CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr parcel = {.msg_iov = &(struct iovec){&message, sizeof(message)},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};

    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    return sendmsg(helper->fd, &parcel, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool helper_send_json(const struct helper *helper, struct helper_message message, json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    int fd = memfd_create("message", MFD_CLOEXEC);
    bool is_sent = text && write(fd, text, strlen(text)) == (ssize_t)strlen(text) &&
                   helper_send(helper, message, fd);

    close_if_open(fd);
    json_decref(json);
    return is_sent;
}
