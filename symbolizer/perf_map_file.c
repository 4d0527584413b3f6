#include "perf_map_file.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLOCK_SLACK_NS (10 * NS_PER_MS) /* a file's times advance in ticks */

static const char is_stale[] = "it is older than the process";

char *perf_map_path(const struct process *process, const char *directory)
{
    return g_strdup_printf("%s/perf-%d.map", directory ? directory : "/tmp",
                           process_own_pid(process));
}

static const char *objection_to(const struct process *process, int fd)
{
    uint64_t start_ns = clock_ns(CLOCK_REALTIME) - process_age_ns(process);
    struct stat status;

    if (fstat(fd, &status) || (status.st_uid && status.st_uid != process_uid(process)))
        return "it belongs to another user";
    if (status.st_nlink > 1)
        return "it is a hard link";
    if ((uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec +
            CLOCK_SLACK_NS <
        start_ns)
        return is_stale;
    return NULL;
}

struct perf_map *perf_map_open(const struct process *process, const char *path,
                               struct perf_map **stale, const char **objection)
{
    int fd = process_open_file(process, path, false);

    if (fd < 0) {
        *objection = errno == EINVAL ? "it is not a plain file" : g_strerror(errno);
        return NULL;
    }
    *objection = objection_to(process, fd);

    bool was_stale = *stale && perf_map_is_of(*stale, fd);
    struct perf_map *map = perf_map_new(fd);

    if (!*objection && !was_stale)
        return map;
    if (*objection == is_stale && !*stale) {
        perf_map_skip(map);
        *stale = g_steal_pointer(&map);
    }
    perf_map_free(map);
    errno = EPERM;
    return *objection ? NULL : g_steal_pointer(stale);
}
