#include "diagnostics_socket.h"

#include "settings.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_PATH_BYTES (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)
#define MAX_DESCRIPTORS 65536

/* The listening sockets of its network namespace whose paths begin so, by what a descriptor's link
 * says. */
static GHashTable *listeners_of(pid_t pid, const char *prefix)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *table = proc_read(pid, "net/unix", NULL);
    g_autofree char *escaped = g_regex_escape_string(prefix, -1);
    g_autofree char *line =
        g_strdup_printf("^\\S+ \\S+ \\S+ 00010000 \\S+ \\S+ +(\\d+) (%s.*)$", escaped);
    g_autoptr(GRegex) pattern = g_regex_new(line, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (bool has_match = table && pattern && g_regex_match(pattern, table, 0, &match); has_match;
         has_match = g_match_info_next(match, NULL)) {
        g_autofree char *inode = g_match_info_fetch(match, 1);

        g_hash_table_insert(paths, g_strdup_printf("socket:[%s]", inode),
                            g_match_info_fetch(match, 2));
    }
    return paths;
}

static char *bound_path(pid_t pid, const char *prefix)
{
    g_autoptr(GHashTable) paths = listeners_of(pid, prefix);
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_hash_table_size(paths) ? g_dir_open(folder, 0, NULL) : NULL;
    const char *name, *path = NULL;

    for (int i = 0;
         !path && descriptors && i < MAX_DESCRIPTORS && (name = g_dir_read_name(descriptors));
         i++) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *socket = g_file_read_link(link, NULL);

        path = socket ? g_hash_table_lookup(paths, socket) : NULL;
    }
    return g_strdup(path);
}

static char *cut_to_fit(char *path)
{
    path[MIN(strlen(path), MAX_PATH_BYTES)] = '\0';
    return path;
}

/* The name ends in the process's start time as its own time namespace has it, and is cut to fit an
 * address. So the kernel is asked what was bound, and the name is worked out only failing that. */
char *diagnostics_socket_path(const struct process *process)
{
    pid_t pid = process_pid(process);
    g_autofree char *variable = proc_variable(pid, "TMPDIR");
    const char *directory = variable && *variable ? variable : "/tmp";
    g_autofree char *prefix = cut_to_fit(
        g_strdup_printf("%s%sdotnet-diagnostic-%d-", directory,
                        g_str_has_suffix(directory, "/") ? "" : "/", process_own_pid(process)));
    g_autofree char *bound = bound_path(pid, prefix);
    g_autofree char *usual =
        cut_to_fit(g_strdup_printf("%s%" PRIu64 "-socket", prefix, proc_start_ticks(pid)));

    return coreclr_absolute_path(pid, bound ? bound : usual);
}

/* Others can write to that directory, so it matters who is listening. */
int diagnostics_socket_connect(const struct process *process, const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);
    int path_fd = process_open_path(process, path, false);

    if (path_fd < 0)
        return -1;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);

    int cause = connect(fd, (struct sockaddr *)&address, sizeof(address)) ? errno : 0;

    close(path_fd);
    if (!cause &&
        (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != process_pid(process)))
        cause = EADDRINUSE;
    if (!cause)
        return fd;
    close_if_open(fd);
    errno = cause;
    return -1;
}

static const char *cure_for(pid_t pid, int cause)
{
    g_autofree char *directory = proc_variable(pid, "TMPDIR");

    if (cause == EACCES)
        return "Run allocbpf with sudo or as the process's user";
    if (cause == EAGAIN)
        return "End the other tools that are waiting for it";
    if (directory && strlen(directory) + strlen("/dotnet-diagnostic-4194304-") > MAX_PATH_BYTES)
        return "Start it with a TMPDIR of at most 80 bytes, so that the name fits";
    return "Start it with a TMPDIR that it can write to and that nothing empties";
}

bool diagnostics_socket_fail(const struct process *process, const char *path,
                             const char *alternative, GError **error)
{
    int cause = errno;
    g_autofree char *variable = coreclr_variable_against(process_pid(process), "IPC");

    if (variable)
        return fail(error, ERROR_FAILED,
                    "it has no diagnostics socket, since it runs with %s.\nStart it without %s, or "
                    "%s.",
                    variable, variable, alternative);
    return fail(error, ERROR_FAILED, "its diagnostics socket, %s, cannot be used: %s.\n%s, or %s.",
                path,
                cause == EADDRINUSE ? "another process listens there"
                : cause == EAGAIN   ? "it takes no more connections"
                                    : g_strerror(cause),
                cure_for(process_pid(process), cause), alternative);
}
