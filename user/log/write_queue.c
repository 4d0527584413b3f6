#include "write_queue.h"

#include <allocbpf/units.h>
#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

#define MAX_QUEUED_BYTES (16U << 20)
#define LOOK_MS 50

struct write_queue {
    int fd;
    atomic_int write_errno;
    atomic_bool is_awaited;
    const atomic_bool *is_stopping;
    GThread *writer; /* NULL until it goes ahead */

    GMutex lock;
    GCond changed;
    GQueue chunks; /* GBytes */
    size_t queued_bytes;
    bool is_closed;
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

    g_mutex_lock(&queue->lock);
    while (queue->chunks.length || !queue->is_closed) {
        g_autoptr(GBytes) chunk = g_queue_pop_head(&queue->chunks);

        if (!chunk) {
            g_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        g_mutex_unlock(&queue->lock);
        write_all(queue, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
        g_mutex_lock(&queue->lock);
        queue->queued_bytes -= g_bytes_get_size(chunk);
        g_cond_broadcast(&queue->changed);
    }
    g_mutex_unlock(&queue->lock);
    return NULL;
}

struct write_queue *write_queue_new(int fd)
{
    struct write_queue *queue = g_new0(struct write_queue, 1);

    queue->fd = fd;
    queue->is_awaited = true;
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->changed);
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
    g_mutex_lock(&queue->lock);
    g_queue_push_tail(&queue->chunks, g_bytes_new(bytes, size));
    queue->queued_bytes += size;
    g_cond_broadcast(&queue->changed);
    while (queue->queued_bytes > MAX_QUEUED_BYTES && !is_stopping(queue)) {
        queue->is_awaited = true;
        g_cond_wait_until(&queue->changed, &queue->lock,
                          g_get_monotonic_time() + LOOK_MS * G_TIME_SPAN_MILLISECOND);
    }
    queue->is_awaited = false;
    g_mutex_unlock(&queue->lock);
}

void write_queue_drain(struct write_queue *queue)
{
    if (!queue->writer)
        return;
    g_mutex_lock(&queue->lock);
    queue->is_closed = queue->is_awaited = true;
    g_cond_broadcast(&queue->changed);
    g_mutex_unlock(&queue->lock);
    g_thread_join(g_steal_pointer(&queue->writer));
}

void write_queue_free(struct write_queue *queue)
{
    write_queue_drain(queue);
    g_cond_clear(&queue->changed);
    g_mutex_clear(&queue->lock);
    g_free(queue);
}

int write_queue_errno(const struct write_queue *queue)
{
    return queue->write_errno;
}
