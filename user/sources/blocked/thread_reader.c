#include "thread_reader.h"

#include <allocbpf/cleanup.h>
#include <allocbpf/error.h>
#include <blocked.skel.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#define MAX_THREADS 65536
#define THREADS_PER_READ 256

struct bpf_link *thread_reader_new(const struct blocked_bpf *program, pid_t pid, GError **error)
{
    union bpf_iter_link_info scope = {.task.pid = (uint32_t)pid};
    LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &scope, .link_info_len = sizeof(scope));
    struct bpf_link *link = bpf_program__attach_iter(program->progs.read_thread, &options);

    if (!link)
        fail(error, ERROR_FAILED,
             "its threads cannot be listed: %s.\nSet ALLOCBPF_DEBUG=1 for libbpf's own account.",
             g_strerror(errno));
    return link;
}

static int compare_tids(const void *left, const void *right)
{
    const struct thread_reading *a = left, *b = right;

    return (a->tid > b->tid) - (a->tid < b->tid);
}

void thread_reader_read(const struct bpf_link *reader, GArray *readings)
{
    struct thread_reading some[THREADS_PER_READ];
    int fd = bpf_iter_create(bpf_link__fd(reader));
    ssize_t bytes;

    g_array_set_size(readings, 0);
    while (fd >= 0 && readings->len < MAX_THREADS && (bytes = read(fd, some, sizeof(some))) > 0)
        g_array_append_vals(readings, some, (guint)((size_t)bytes / sizeof(*some)));
    close_if_open(fd);
    g_array_sort(readings, compare_tids);
}

bool thread_has_slept_on(const struct thread_reading *reading, GArray *later)
{
    guint place = 0;

    return g_array_binary_search(later, reading, compare_tids, &place) &&
           is_same_sleep(reading, &g_array_index(later, struct thread_reading, place));
}
