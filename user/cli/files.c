#include "files.h"

#include "messages.h"
#include "spawn.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_MODE 0600 /* a log tells much about a program */
#define REPORT_MODE 0666

static int fail_to_write(const char *path, GError **error)
{
    fail(error, ERROR_FAILED, "cannot write %s: %s.\nName a file in a writable directory with -o.",
         path, g_strerror(errno));
    return -1;
}

/* A file is always made anew, never opened and emptied: as root, that could be any file that the
 * name is a link to. A pipe or a device is written as it is. */
static int create_file(const char *path, mode_t mode, const char *old_path, GError **error)
{
    struct stat status;
    struct caller caller;
    int fd;

    if (!lstat(path, &status)) {
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
            fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
            return fd < 0 ? fail_to_write(path, error) : fd;
        }
        if (old_path ? rename(path, old_path) : unlink(path))
            return fail_to_write(old_path && errno == EISDIR ? old_path : path, error);
    }
    fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
    if (fd < 0)
        return fail_to_write(path, error);
    if (caller_of_sudo(&caller) && fchown(fd, caller.uid, caller.gid))
        say("warning: %s stays root's: %s.", path, g_strerror(errno));
    return fd;
}

int log_file_create(const char *path, GError **error)
{
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);

    return create_file(path, LOG_MODE, old_path, error);
}

int report_file_create(const char *path, GError **error)
{
    return create_file(path, REPORT_MODE, NULL, error);
}
