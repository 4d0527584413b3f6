#include "ring.h"

#include <allocbpf/error.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_RECORD_BYTES (MAX_COPY_BYTES + 1024)
/* Waking for each record would cost the target an interrupt each time. */
#define NAP_MS 5
#define SHORT_NAP_MS 1 /* while records pour in */
#define POURING_BYTES (128U << 10)

static const int sleeps_ms[] = {[RING_PROMPT] = 15, [RING_BURSTS] = -1, [RING_POLLED] = -1};

struct batch {
    uint8_t *bytes;
    size_t size;
};

struct ring {
    struct ring_buffer *buffer;
    int wakeup_fd, ready_fd, stop_fd;
    enum ring_pace pace;
    GThread *thread;
    /* For `buffer` and `filling`. Whoever has it runs at the priority of the one who waits. */
    pthread_mutex_t lock;
    struct batch filling, taken;
};

static size_t aligned_size(const struct record_header *record)
{
    return ((size_t)record->record_bytes + record->copy_bytes + 7) & ~(size_t)7;
}

static int enqueue(void *context, void *data, size_t size)
{
    struct batch *batch = &((struct ring *)context)->filling;
    size_t used = aligned_size(data);

    if (used <= size && used <= MAX_RECORD_BYTES) {
        memcpy(batch->bytes + batch->size, data, used);
        batch->size += used;
    }
    return batch->size < FULL_BATCH_BYTES ? 0 : -ENOBUFS;
}

static void fill_locked(struct ring *ring)
{
    if (ring->filling.size < FULL_BATCH_BYTES)
        ring_buffer__consume(ring->buffer);
}

static void nap(struct pollfd *stop, size_t waiting_bytes)
{
    poll(stop, 1, waiting_bytes > POURING_BYTES ? SHORT_NAP_MS : NAP_MS);
}

static void *drain(void *context)
{
    struct ring *ring = context;
    struct pollfd fds[] = {{ring->stop_fd, POLLIN}, {ring->wakeup_fd, POLLIN}};
    bool are_bursts = ring->pace == RING_BURSTS;
    size_t waiting = 0;

    while (poll(fds, G_N_ELEMENTS(fds), sleeps_ms[ring->pace]) <= 0 || !fds[0].revents) {
        if (are_bursts && fds[1].revents)
            nap(fds, waiting);
        epoll_wait(ring->wakeup_fd, &(struct epoll_event){0}, 1, 0);
        pthread_mutex_lock(&ring->lock);
        fill_locked(ring);
        waiting = ring->filling.size;
        pthread_mutex_unlock(&ring->lock);
        if (waiting)
            eventfd_write(ring->ready_fd, 1);
        if (waiting && !are_bursts)
            nap(fds, waiting);
    }
    return NULL;
}

struct ring *ring_open(int map_fd, enum ring_pace pace, GError **error)
{
    struct ring *ring = g_new0(struct ring, 1);
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&ring->lock, &attributes);
    ring->pace = pace;
    ring->filling.bytes = g_malloc(FULL_BATCH_BYTES + MAX_RECORD_BYTES);
    ring->taken.bytes = g_malloc(FULL_BATCH_BYTES + MAX_RECORD_BYTES);
    ring->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ring->stop_fd = eventfd(0, EFD_CLOEXEC);
    ring->buffer = ring_buffer__new(map_fd, enqueue, ring, NULL);
    ring->wakeup_fd = epoll_create1(EPOLL_CLOEXEC);

    /* By the edge, it does not wake for records that have asked to wake no one. */
    struct epoll_event wakeup = {.events = pace == RING_BURSTS ? EPOLLIN | EPOLLET : EPOLLIN};

    if (!ring->buffer || ring->ready_fd < 0 || ring->stop_fd < 0 ||
        epoll_ctl(ring->wakeup_fd, EPOLL_CTL_ADD, map_fd, &wakeup)) {
        fail(error, ERROR_FAILED,
             "the ring buffer cannot be opened: %s.\nRaise the limits on memory and open files.",
             g_strerror(errno));
        ring_free(ring);
        return NULL;
    }
    ring->thread = g_thread_new("ring", drain, ring);
    return ring;
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    if (ring->thread) {
        eventfd_write(ring->stop_fd, 1);
        g_thread_join(ring->thread);
    }
    ring_buffer__free(ring->buffer);
    close_if_open(ring->wakeup_fd);
    close_if_open(ring->ready_fd);
    close_if_open(ring->stop_fd);
    pthread_mutex_destroy(&ring->lock);
    g_free(ring->filling.bytes);
    g_free(ring->taken.bytes);
    g_free(ring);
}

int ring_ready_fd(const struct ring *ring)
{
    return ring->ready_fd;
}

bool ring_take(struct ring *ring, record_handler *handle, void *context)
{
    struct batch empty = {ring->taken.bytes};
    eventfd_t unused;

    eventfd_read(ring->ready_fd, &unused);
    pthread_mutex_lock(&ring->lock);
    fill_locked(ring);
    ring->taken = ring->filling;
    ring->filling = empty;
    pthread_mutex_unlock(&ring->lock);

    for (size_t at = 0; at < ring->taken.size;) {
        const struct record_header *record = (const void *)(ring->taken.bytes + at);

        handle(context, record);
        at += aligned_size(record);
    }
    if (ring->taken.size < FULL_BATCH_BYTES)
        return true;
    eventfd_write(ring->ready_fd, 1);
    return false;
}
