#include "agents.h"

#include "runtime.h"
#include "spawn.h"

#include <allocbpf/error.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

static const char *const places[] = {"agents", "../lib/allocbpf"};

/* Many systems give each user a group of their own, and let it write. */
static bool is_owners_group(const struct stat *status)
{
    const struct passwd *user = getpwuid(status->st_uid);
    const struct group *group = getgrgid(status->st_gid);

    return user && group && !strcmp(user->pw_name, group->gr_name) && !group->gr_mem[0];
}

/* Whoever owns our executable is trusted already. */
static bool is_safe(const struct stat *status, uid_t user)
{
    struct stat own;
    bool is_sticky = S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX;

    if (status->st_uid && status->st_uid != user &&
        (stat("/proc/self/exe", &own) || status->st_uid != own.st_uid))
        return false;
    return is_sticky || (!(status->st_mode & S_IWOTH) &&
                         (!(status->st_mode & S_IWGRP) || is_owners_group(status)));
}

/* Anyone could add a library to a sticky folder, so that of the agents must not be one. */
static bool check_path(const char *file, uid_t user, GError **error)
{
    g_autofree char *path = g_strdup(file);
    struct stat status;

    for (int level = 0; *path; level++) {
        if (lstat(path, &status))
            return fail(error, ERROR_FAILED, "%s is missing.\nInstall allocbpf again.", path);
        status.st_mode &= level > 1 ? ~0U : ~(mode_t)S_ISVTX;
        if (!is_safe(&status, user))
            return fail(error, ERROR_FAILED,
                        "--calls loads a library into the command, but others can change %s.\nLet "
                        "only its owner write to it, or install allocbpf.",
                        path);
        if (user && status.st_uid != user &&
            !(status.st_mode & (level ? S_IXOTH | S_IXGRP : S_IROTH | S_IRGRP)))
            return fail(error, ERROR_FAILED,
                        "--calls loads a library into the command, which cannot open %s.\nLet "
                        "others read it, or install allocbpf.",
                        path);
        *strrchr(path, '/') = '\0';
    }
    return true;
}

char *agents_find(GError **error)
{
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *home = g_path_get_dirname(executable ? executable : "/");
    g_autofree char *directory = NULL;
    struct caller caller;
    uid_t user = caller_of_sudo(&caller) ? caller.uid : getuid();

    for (size_t i = 0; !directory && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *place = g_build_filename(home, places[i], NULL);

        directory = realpath(place, NULL);
    }
    if (!directory) {
        fail(error, ERROR_FAILED,
             "--calls needs allocbpf's agents, and there is no folder %s/%s.\nCopy that from the "
             "build, or install allocbpf.",
             home, places[0]);
        return NULL;
    }
    for (size_t i = 0; runtime_agent(i); i++) {
        g_autofree char *path = g_build_filename(directory, runtime_agent(i), NULL);

        if (!check_path(path, user, error))
            return NULL;
    }
    return g_steal_pointer(&directory);
}
