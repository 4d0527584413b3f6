#include "write_queue.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

#define MAX_QUEUED_BYTES (16U << 20)
#define LOOK_MS 50
#define FULL_LOOK_US 1000

struct write_queue {
    int fd;
    atomic_int write_errno;
    atomic_bool is_awaited;
    const atomic_bool *is_stopping;
    GThread *writer;     /* NULL until it goes ahead */
    GAsyncQueue *chunks; /* GBytes. An empty one is the last */
    atomic_size_t queued_bytes;
};

static bool is_stopping(const struct write_queue *queue)
{
    return queue->is_stopping && *queue->is_stopping;
}

static bool wait_for_reader(const struct write_queue *queue)
{
    uint64_t since_ns = now_ns();

    while (poll(&(struct pollfd){queue->fd, POLLOUT}, 1, LOOK_MS) <= 0) {
        uint64_t patience_s = is_stopping(queue) ? STOPPING_WRITE_PATIENCE_S : WRITE_PATIENCE_S;

        if (queue->is_awaited && now_ns() - since_ns > patience_s * NS_PER_S)
            return false;
    }
    return true;
}

static void write_all(struct write_queue *queue, const uint8_t *bytes, size_t total)
{
    for (size_t done = 0; done < total && !queue->write_errno;) {
        ssize_t size = write(queue->fd, bytes + done, total - done);

        if (size > 0)
            done += (size_t)size;
        else if (size < 0 && errno == EAGAIN)
            queue->write_errno = wait_for_reader(queue) ? 0 : ETIMEDOUT;
        else if (!size || errno != EINTR)
            queue->write_errno = size ? errno : ENOSPC;
    }
}

static void *write_chunks(void *context)
{
    struct write_queue *queue = context;

    for (size_t size = 1; size; queue->queued_bytes -= size) {
        g_autoptr(GBytes) chunk = g_async_queue_pop(queue->chunks);
        const uint8_t *bytes = g_bytes_get_data(chunk, &size);

        write_all(queue, bytes, size);
    }
    return NULL;
}

struct write_queue *write_queue_new(int fd)
{
    struct write_queue *queue = g_new0(struct write_queue, 1);

    queue->fd = fd;
    queue->is_awaited = true;
    queue->chunks = g_async_queue_new();
    return queue;
}

void write_queue_go_ahead(struct write_queue *queue, const atomic_bool *is_stopping)
{
    queue->is_stopping = is_stopping;
    queue->is_awaited = false;
    queue->writer = g_thread_new("writer", write_chunks, queue);
}

void write_queue_add(struct write_queue *queue, const void *bytes, size_t size)
{
    if (!queue->writer || !size || queue->write_errno) {
        write_all(queue, bytes, size);
        return;
    }
    queue->queued_bytes += size;
    g_async_queue_push(queue->chunks, g_bytes_new(bytes, size));
    while (queue->queued_bytes > MAX_QUEUED_BYTES && !is_stopping(queue)) {
        queue->is_awaited = true;
        g_usleep(FULL_LOOK_US);
    }
    queue->is_awaited = false;
}

void write_queue_drain(struct write_queue *queue)
{
    if (!queue->writer)
        return;
    queue->is_awaited = true;
    g_async_queue_push(queue->chunks, g_bytes_new(NULL, 0));
    g_thread_join(g_steal_pointer(&queue->writer));
}

void write_queue_free(struct write_queue *queue)
{
    write_queue_drain(queue);
    g_async_queue_unref(queue->chunks);
    g_free(queue);
}

int write_queue_errno(const struct write_queue *queue)
{
    return queue->write_errno;
}
