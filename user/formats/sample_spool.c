#include "sample_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct sample_spool {
    FILE *file; /* NULL until the first sample */
    int first_errno;
    uint64_t call_steps;
    uint32_t series;
};

struct sample_spool *sample_spool_new(void)
{
    return g_new0(struct sample_spool, 1);
}

void sample_spool_free(struct sample_spool *spool)
{
    if (spool && spool->file)
        fclose(spool->file);
    g_free(spool);
}

/* Unlike tmpfile, it follows TMPDIR. */
static FILE *open_nameless(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "allocbpf-XXXXXX", NULL);
    int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0)
        return NULL;
    unlink(path);
    return fdopen(fd, "w+");
}

void sample_spool_consume(struct sample_spool *spool, const struct event *event,
                          struct label_table *labels)
{
    bool is_call = event->kind == EVENT_CALL;

    if (event->kind == EVENT_SETTINGS)
        spool->series = event->settings.series;
    if ((is_call ? spool->call_steps++ >= MAX_SPOOLED_CALL_STEPS : event->kind != EVENT_CPU) ||
        spool->first_errno)
        return;

    struct spooled_sample sample = {spool->series,
                                    event->pid,
                                    event->tid,
                                    is_call ? call_stack_after(&event->call) : event->cpu_stack,
                                    event->time_ns & INT64_MAX,
                                    is_call,
                                    labels_of_event(labels, event)};

    if (!spool->file)
        spool->file = open_nameless();
    if (!spool->file || !fwrite(&sample, sizeof(sample), 1, spool->file))
        spool->first_errno = errno;
}

bool sample_spool_lacks_calls(const struct sample_spool *spool)
{
    return spool->call_steps > MAX_SPOOLED_CALL_STEPS;
}

void sample_spool_rewind(struct sample_spool *spool)
{
    if (spool->file && fseek(spool->file, 0, SEEK_SET) && !spool->first_errno)
        spool->first_errno = errno;
}

bool sample_spool_next(struct sample_spool *spool, struct spooled_sample *sample)
{
    return spool->file && fread(sample, sizeof(*sample), 1, spool->file);
}

int sample_spool_errno(const struct sample_spool *spool)
{
    return spool->first_errno;
}
