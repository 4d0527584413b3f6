#include "files.h"

#include "place.h"
#include "spawn.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PRIVATE_MODE 0600
#define USUAL_MODE 0666
#define OLD_EXTENSION ".old"
#define READER_POLL_US 10000

struct new_file {
    char *path;
    struct place place;
    int stream_fd;    /* of a pipe or a device, until it is handed out; else -1 */
    char *stage_name; /* what it is called until it is committed; else NULL */
    bool is_log;
};

static bool fail_to_write(const struct new_file *file, const char *extension, GError **error)
{
    const char *objection = file->place.objection;

    if (errno == ENXIO && !objection)
        return fail(error, ERROR_FAILED,
                    "cannot write %s: nothing reads that pipe.\nStart its reader first.",
                    file->path);
    return fail(error, ERROR_FAILED,
                "cannot write %s%s: %s.\nName a file in a writable directory of your own with -o.",
                file->path, extension, objection ? objection : g_strerror(errno));
}

static bool is_stream(const struct new_file *file)
{
    return file->place.stream_fd >= 0;
}

/* A blocking open would wait for a reader whatever the user asks for meanwhile. */
static int open_stream(const struct place *place, struct reader_wait wait)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", place->stream_fd);
    struct stat status;
    bool is_pipe = !fstat(place->stream_fd, &status) && S_ISFIFO(status.st_mode);

    for (;;) {
        int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

        if (fd >= 0 || errno != ENXIO || !is_pipe || (wait.is_stopping && *wait.is_stopping) ||
            (wait.end_ns && now_ns() >= wait.end_ns))
            return fd;
        g_usleep(READER_POLL_US);
    }
}

/* A file is always made anew, never opened and emptied: as root, that could be any file that the
 * name is a link to. Takes over `name`. */
static int create_as(struct new_file *file, char *name, mode_t mode)
{
    int fd = openat(file->place.directory_fd, name, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);

    if (fd >= 0)
        file->stage_name = name;
    else
        g_free(name);
    return fd;
}

static char *new_stage_name(void)
{
    return g_strdup_printf(".allocbpf-%08x.part", g_random_int());
}

static void delete_stage(struct new_file *file)
{
    if (file->stage_name)
        unlinkat(file->place.directory_fd, file->stage_name, 0);
    g_clear_pointer(&file->stage_name, g_free);
}

static bool can_create(struct new_file *file)
{
    struct stat status;

    if (fstatat(file->place.directory_fd, file->place.name, &status, AT_SYMLINK_NOFOLLOW) &&
        errno != ENOENT)
        return false;

    int fd = create_as(file, new_stage_name(), PRIVATE_MODE);

    if (fd < 0)
        return false;
    close(fd);
    delete_stage(file);
    return true;
}

struct new_file *new_file_prepare(const char *path, struct reader_wait wait, GError **error)
{
    g_autoptr(NewFile) file = g_new0(struct new_file, 1);

    *file = (struct new_file){g_strdup(path), .stream_fd = -1};
    if (place_find(&file->place, path) &&
        (is_stream(file) ? (file->stream_fd = open_stream(&file->place, wait)) >= 0
                         : can_create(file)))
        return g_steal_pointer(&file);
    fail_to_write(file, "", error);
    return NULL;
}

void new_file_free(struct new_file *file)
{
    if (!file)
        return;
    delete_stage(file);
    close_if_open(file->stream_fd);
    place_clear(&file->place);
    g_free(file->path);
    g_free(file);
}

const char *new_file_path(const struct new_file *file)
{
    return file->path;
}

bool new_file_would_replace(const struct new_file *file)
{
    struct stat status;

    return !is_stream(file) && g_strcmp0(file->stage_name, file->place.name) != 0 &&
           !fstatat(file->place.directory_fd, file->place.name, &status, AT_SYMLINK_NOFOLLOW);
}

/* Takes over `name`. */
static int open_as(struct new_file *file, char *name, mode_t mode, GError **error)
{
    struct caller caller;
    int fd = file->stream_fd;

    if (is_stream(file)) {
        file->stream_fd = -1;
        g_free(name);
    } else if ((fd = create_as(file, name, mode)) < 0) {
        fail_to_write(file, "", error);
    } else if (caller_of_sudo(&caller) && fchown(fd, caller.uid, caller.gid)) {
        g_message("warning: %s stays root's: %s.", file->path, g_strerror(errno));
    }
    return fd;
}

int new_file_open_report(struct new_file *file, bool is_private, GError **error)
{
    if (is_stream(file))
        fcntl(file->stream_fd, F_SETFL, O_APPEND);
    return open_as(file, new_stage_name(), is_private ? PRIVATE_MODE : USUAL_MODE, error);
}

/* With nothing in its way it has its name at once, so that a kill leaves no other behind. */
int new_file_open_log(struct new_file *file, GError **error)
{
    file->is_log = true;
    return open_as(file,
                   new_file_would_replace(file) ? new_stage_name() : g_strdup(file->place.name),
                   PRIVATE_MODE, error);
}

bool new_file_commit(struct new_file *file, GError **error)
{
    int directory = file->place.directory_fd;
    const char *name = file->place.name;
    g_autofree char *old_name = g_strconcat(name, OLD_EXTENSION, NULL);

    if (file->is_log && new_file_would_replace(file) &&
        renameat(directory, name, directory, old_name))
        return fail_to_write(file, errno == EISDIR ? OLD_EXTENSION : "", error);
    if (file->stage_name && renameat(directory, file->stage_name, directory, name))
        return fail_to_write(file, "", error);
    g_clear_pointer(&file->stage_name, g_free);
    return true;
}

void file_replace(const char *path, const char *text)
{
    g_autoptr(NewFile) file = new_file_prepare(path, (struct reader_wait){.end_ns = 1}, NULL);
    int fd = file && !is_stream(file) ? new_file_open_report(file, true, NULL) : -1;

    if (fd >= 0 && write(fd, text, strlen(text)) > 0)
        new_file_commit(file, NULL);
    close_if_open(fd);
}

void file_delete(const char *path)
{
    g_auto(Place) place;

    if (place_find(&place, path))
        unlinkat(place.directory_fd, place.name, 0);
}
