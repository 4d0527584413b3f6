#include "files.h"

#include "messages.h"
#include "place.h"
#include "spawn.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LOG_MODE 0600 /* a log tells much about a program */
#define REPORT_MODE 0666
#define OLD_EXTENSION ".old"

static int fail_to_write(const char *path, const char *extension, const struct place *place,
                         GError **error)
{
    fail(error, ERROR_FAILED,
         "cannot write %s%s: %s.\nName a file in a writable directory of your own with -o.", path,
         extension, place->objection ? place->objection : g_strerror(errno));
    return -1;
}

static int open_stream(const struct place *place)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", place->stream_fd);

    return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

static bool make_room(const struct place *place, bool keeps_old)
{
    g_autofree char *old_name = g_strconcat(place->name, OLD_EXTENSION, NULL);
    int directory = place->directory_fd;

    return !(keeps_old ? renameat(directory, place->name, directory, old_name)
                       : unlinkat(directory, place->name, 0)) ||
           errno == ENOENT;
}

/* A file is always made anew, never opened and emptied: as root, that could be any file that the
 * name is a link to. A pipe or a device is written as it is. */
static int create_file(const char *path, mode_t mode, bool keeps_old, GError **error)
{
    g_auto(Place) place;
    struct caller caller;
    int fd;

    if (!place_find(&place, path))
        return fail_to_write(path, "", &place, error);
    if (place.stream_fd >= 0)
        fd = open_stream(&place);
    else if (make_room(&place, keeps_old))
        fd = openat(place.directory_fd, place.name, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
    else
        return fail_to_write(path, keeps_old && errno == EISDIR ? OLD_EXTENSION : "", &place,
                             error);
    if (fd < 0)
        return fail_to_write(path, "", &place, error);
    if (place.stream_fd < 0 && caller_of_sudo(&caller) && fchown(fd, caller.uid, caller.gid))
        say("warning: %s stays root's: %s.", path, g_strerror(errno));
    return fd;
}

int log_file_create(const char *path, GError **error)
{
    return create_file(path, LOG_MODE, true, error);
}

int report_file_create(const char *path, GError **error)
{
    return create_file(path, REPORT_MODE, false, error);
}

bool file_rename(const char *path, const char *new_path)
{
    g_autofree char *new_name = g_path_get_basename(new_path);
    g_auto(Place) place;

    errno = EACCES;
    return place_find(&place, path) &&
           !renameat(place.directory_fd, place.name, place.directory_fd, new_name);
}

void file_delete(const char *path)
{
    g_auto(Place) place;

    if (place_find(&place, path))
        unlinkat(place.directory_fd, place.name, 0);
}
