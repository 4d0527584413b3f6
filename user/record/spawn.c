#include "spawn.h"

#include "privileges.h"
#include "process/proc.h"

#include <allocbpf/cursor.h>
#include <allocbpf/error.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_GROUPS 1024
#define EXIT_CANNOT_RUN 127

struct spawn {
    char *command;
    pid_t pid;
    int socket; /* a byte from us cancels; the child sends the errno of a failed start */
    bool is_released;
};

/* All that the child needs, made before the fork: with threads about, it may not allocate. */
struct start {
    char **argv, **environment;
    const char *path;
    const sigset_t *signal_mask;
    bool has_caller;
    struct caller caller;
    gid_t groups[MAX_GROUPS];
    int group_count;
};

static bool id_from_environment(const char *name, unsigned *id)
{
    const char *text = g_getenv(name);
    guint64 number = 0;
    bool is_valid = text && g_ascii_string_to_unsigned(text, 10, 0, UINT_MAX - 1, &number, NULL);

    *id = (unsigned)number;
    return is_valid;
}

bool caller_of_sudo(struct caller *caller)
{
    return geteuid() == 0 && id_from_environment("SUDO_UID", &caller->uid) &&
           id_from_environment("SUDO_GID", &caller->gid) && caller->uid != 0;
}

/* Where our file has capabilities, the loader has taken out TMPDIR, LD_LIBRARY_PATH and their like.
 * The kernel still has them. */
char **caller_environment(void)
{
    size_t size = 0;
    g_autofree char *original = getauxval(AT_SECURE) ? proc_read(getpid(), "environ", &size) : NULL;

    if (!original)
        return g_get_environ();

    g_autoptr(GStrvBuilder) environment = g_strv_builder_new();

    for (struct cursor variables = cursor_over(original, size); cursor_left(&variables);)
        g_strv_builder_add(environment, cursor_string(&variables));
    return g_strv_builder_end(environment);
}

/* Undoes what sudo did to the groups, and to the variables that say who the user is. */
static void describe_caller(struct start *start)
{
    const struct passwd *user = getpwuid(start->caller.uid);

    start->groups[0] = start->caller.gid;
    start->group_count = 1;
    if (!user)
        return;
    start->group_count = MAX_GROUPS;
    if (getgrouplist(user->pw_name, start->caller.gid, start->groups, &start->group_count) < 0)
        start->group_count = MAX_GROUPS;
    start->environment = g_environ_setenv(start->environment, "HOME", user->pw_dir, true);
    start->environment = g_environ_setenv(start->environment, "USER", user->pw_name, true);
    start->environment = g_environ_setenv(start->environment, "LOGNAME", user->pw_name, true);
}

/* The C library's own wrappers would try to reach threads that the fork did not copy. */
static bool become_caller(const struct start *start)
{
    struct caller caller = start->caller;

    return !syscall(SYS_setgroups, start->group_count, start->groups) &&
           !syscall(SYS_setresgid, caller.gid, caller.gid, caller.gid) &&
           !syscall(SYS_setresuid, caller.uid, caller.uid, caller.uid);
}

G_NORETURN static void run_child(const struct start *start, int socket)
{
    char byte;

    if (read(socket, &byte, 1) != 1) {
        if (!start->has_caller || become_caller(start)) {
            privileges_renounce_grants();
            sigprocmask(SIG_SETMASK, start->signal_mask, NULL);
            execvpe(start->path, start->argv, start->environment);
        }

        int cause = errno;

        send(socket, &cause, sizeof(cause), MSG_NOSIGNAL);
    }
    _exit(EXIT_CANNOT_RUN);
}

static bool fail_to_run(const char *command, const char *cause, GError **error)
{
    return fail(error, ERROR_FAILED,
                "cannot run %s: %s.\nCheck the command. sudo has a PATH of its own, so give the "
                "program's full path if need be.",
                command, cause);
}

struct spawn *spawn_prepare(char **argv, char **environment, const sigset_t *signal_mask,
                            GError **error)
{
    g_autofree char *path = g_find_program_in_path(argv[0]);
    int sockets[2];

    if (!path) {
        bool exists = strchr(argv[0], '/') && !access(argv[0], F_OK);

        fail_to_run(argv[0], exists ? "it is not executable" : "there is no such program", error);
        return NULL;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets)) {
        fail_to_run(argv[0], g_strerror(errno), error);
        return NULL;
    }

    struct start start = {argv, g_strdupv(environment), path, signal_mask};

    start.has_caller = caller_of_sudo(&start.caller);
    if (start.has_caller)
        describe_caller(&start);

    struct spawn spawn = {.pid = fork(), .socket = sockets[0]};
    int cause = errno;

    if (spawn.pid == 0) {
        close(sockets[0]);
        run_child(&start, sockets[1]);
    }
    g_strfreev(start.environment);
    close(sockets[1]);
    if (spawn.pid < 0) {
        close(sockets[0]);
        fail_to_run(argv[0], g_strerror(cause), error);
        return NULL;
    }
    spawn.command = g_strdup(argv[0]);
    return g_memdup2(&spawn, sizeof(spawn));
}

void spawn_free(struct spawn *spawn)
{
    if (!spawn)
        return;
    if (!spawn->is_released && send(spawn->socket, "x", 1, MSG_NOSIGNAL) == 1)
        waitpid(spawn->pid, NULL, 0);
    close(spawn->socket);
    g_free(spawn->command);
    g_free(spawn);
}

pid_t spawn_pid(const struct spawn *spawn)
{
    return spawn->pid;
}

void spawn_release(struct spawn *spawn)
{
    spawn->is_released = true;
    shutdown(spawn->socket, SHUT_WR);
}

bool spawn_check(const struct spawn *spawn, GError **error)
{
    int cause = 0;

    return recv(spawn->socket, &cause, sizeof(cause), MSG_DONTWAIT) != sizeof(cause) ||
           fail_to_run(spawn->command, g_strerror(cause), error);
}
