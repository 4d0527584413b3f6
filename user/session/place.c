#include "place.h"

#include "spawn.h"

#include <allocbpf/cleanup.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in the kernel */
#define PATH_FLAGS (O_PATH | O_CLOEXEC)

/* What a name leads to. */
struct step {
    int fd;
    bool is_through_proc; /* its last link stands for a descriptor, as that behind /dev/stdout */
};

static void close_quietly(int fd)
{
    int cause = errno;

    close_if_open(fd);
    errno = cause;
}

static bool check_owner(struct place *place, const struct stat *status, const char *name)
{
    struct caller caller;

    if (!status->st_uid || status->st_uid == geteuid() ||
        (caller_of_sudo(&caller) && status->st_uid == caller.uid))
        return true;
    place->objection = g_strdup_printf("%s is a %s that belongs to another user", name,
                                       S_ISLNK(status->st_mode) ? "link" : "pipe");
    return false;
}

static struct step follow(struct place *place, int directory_fd, const char *path);

static struct step follow_name(struct place *place, int directory_fd, const char *name)
{
    struct step step = {openat(directory_fd, name, PATH_FLAGS | O_NOFOLLOW)}, next = {-1};
    char target[PATH_MAX] = "";
    struct statfs system;
    struct stat status;

    if (step.fd < 0 || fstat(step.fd, &status) ||
        (!S_ISLNK(status.st_mode) && !S_ISFIFO(status.st_mode)))
        return step;
    if (++place->links > MAX_LINKS) {
        errno = ELOOP;
    } else if (check_owner(place, &status, name)) {
        if (S_ISFIFO(status.st_mode))
            return step;
        if (!fstatfs(step.fd, &system) && system.f_type == PROC_SUPER_MAGIC)
            next = (struct step){openat(directory_fd, name, PATH_FLAGS), true};
        else if (readlinkat(step.fd, "", target, sizeof(target) - 1) > 0)
            next = follow(place, directory_fd, target);
    }
    close_quietly(step.fd);
    return next;
}

static struct step follow(struct place *place, int directory_fd, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    struct step step = {openat(directory_fd, *path == '/' ? "/" : ".", PATH_FLAGS)};

    for (char **name = names; *name && step.fd >= 0; name++) {
        int previous = step.fd;

        step = follow_name(place, previous, **name ? *name : ".");
        close_quietly(previous);
    }
    return step;
}

bool place_find(struct place *place, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat status;

    *place = (struct place){-1, g_path_get_basename(path), -1};
    place->directory_fd = follow(place, AT_FDCWD, directory).fd;
    if (place->directory_fd < 0)
        return false;

    struct step last = follow_name(place, place->directory_fd, place->name);

    if (last.fd >= 0 &&
        (last.is_through_proc || fstat(last.fd, &status) || !S_ISREG(status.st_mode)))
        place->stream_fd = last.fd;
    else
        close_quietly(last.fd);
    return !place->objection;
}

void place_clear(struct place *place)
{
    close_quietly(place->directory_fd);
    close_quietly(place->stream_fd);
    g_free(place->objection);
    g_free(place->name);
}
