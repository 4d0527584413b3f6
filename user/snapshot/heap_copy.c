#include "heap_copy.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define PIECE_BYTES (2 * MIB)
#define MAX_HEAP_BYTES (UINT64_C(1) << 38)
#define MAX_COPIERS 8
#define BYTES_FOR_A_COPIER (16 * MIB)

/* Beside the copy there are its bitmaps and its types. Its analysis follows as it goes away. */
#define FIXED_BYTES (24 * MIB)
#define HEAP_BYTES_PER_BITMAP_BYTE 16
#define MEMORY_PER_HEAP_BYTE 1.25

struct piece {
    uint64_t address, offset, size;
};

struct filling {
    struct heap_copy *copy;
    const struct process *process;
    struct progress progress;
    GArray *pieces;
    _Atomic guint next;
    _Atomic int error; /* an errno */
};

uint64_t heap_segments_bytes(const GArray *segments)
{
    uint64_t bytes = 0;

    for (guint i = 0; i < segments->len; i++)
        bytes +=
            at_most(g_array_index(segments, struct heap_segment, i).range.size, MAX_HEAP_BYTES);
    return bytes;
}

/* One in a tmpfs would be memory after all. */
static int open_file_in(const char *directory, uint64_t bytes)
{
    int fd = directory ? open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600) : -1;
    struct statfs system;

    if (fd < 0 ||
        (!fstatfs(fd, &system) && system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC &&
         system.f_bavail * (uint64_t)system.f_bsize / 2 >= bytes && !ftruncate(fd, (off_t)bytes)))
        return fd;
    close(fd);
    return -1;
}

struct heap_copy *heap_copy_new(uint64_t bytes, uint64_t room_bytes, GError **error)
{
    const char *directories[] = {g_getenv("TMPDIR"), "/var/tmp", "."};
    g_autoptr(HeapCopy) copy = g_new(struct heap_copy, 1);
    bool is_in_memory = (double)bytes * MEMORY_PER_HEAP_BYTE + FIXED_BYTES <= (double)room_bytes;
    uint64_t least_bytes = bytes / HEAP_BYTES_PER_BITMAP_BYTE + FIXED_BYTES;

    *copy = (struct heap_copy){g_array_new(false, false, sizeof(struct heap_segment)), MAP_FAILED,
                               .capacity_bytes = bytes + PIECE_BYTES, room_bytes, -1};
    if (bytes >= MAX_HEAP_BYTES) {
        fail(error, ERROR_FAILED,
             "its heap is larger than the %" PRIu64 " GiB that allocbpf reads.",
             MAX_HEAP_BYTES / MIB / KIB);
        return NULL;
    }
    for (size_t i = 0; !is_in_memory && least_bytes <= room_bytes && copy->fd < 0 &&
                       i < G_N_ELEMENTS(directories);
         i++)
        copy->fd = open_file_in(directories[i], copy->capacity_bytes);
    if (is_in_memory || copy->fd >= 0)
        copy->slots = mmap(NULL, copy->capacity_bytes, PROT_READ | (is_in_memory ? PROT_WRITE : 0),
                           is_in_memory ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, copy->fd, 0);
    if (copy->slots == MAP_FAILED) {
        fail(error, ERROR_FAILED,
             "there is no room for a copy of its heap of %" PRIu64
             " MiB. allocbpf may take %" PRIu64
             " MiB of the memory that is left, and with a disk it would need %" PRIu64 ".\n%s",
             bytes / MIB, room_bytes / MIB, least_bytes / MIB + 1,
             least_bytes <= room_bytes
                 ? "Set TMPDIR to a folder on a disk that has twice the heap's size free."
                 : "Run allocbpf outside the container, or raise the limit.");
        return NULL;
    }
    madvise(copy->slots, copy->capacity_bytes, MADV_DONTDUMP);
    madvise(copy->slots, copy->capacity_bytes, MADV_DONTFORK);
    /* Fresh pages would make the pause three times as long. */
    if (is_in_memory) {
        madvise(copy->slots, copy->capacity_bytes, MADV_HUGEPAGE);
        madvise(copy->slots, copy->capacity_bytes, MADV_POPULATE_WRITE);
    }
    return g_steal_pointer(&copy);
}

void heap_copy_free(struct heap_copy *copy)
{
    if (!copy)
        return;
    if (copy->slots != MAP_FAILED)
        munmap(copy->slots, copy->capacity_bytes);
    close_if_open(copy->fd);
    g_array_unref(copy->segments);
    g_free(copy);
}

/* Returns false if they make no sense. */
static bool place_segments(struct heap_copy *copy, const GArray *segments, GArray *pieces)
{
    uint64_t end = 0;

    for (guint i = 0; i < segments->len; i++) {
        if (g_array_index(segments, struct heap_segment, i).range.size)
            g_array_append_vals(copy->segments, &g_array_index(segments, struct heap_segment, i),
                                1);
    }
    code_ranges_sort(copy->segments);
    for (guint i = 0; i < copy->segments->len; i++) {
        struct heap_segment *segment = &g_array_index(copy->segments, struct heap_segment, i);
        struct code_range range = segment->range;

        if ((range.start | range.size) % 8 || range.start < end ||
            range.size > copy->capacity_bytes - 8 * copy->slot_count ||
            __builtin_add_overflow(range.start, range.size, &end))
            return false;
        segment->place = copy->slot_count;
        copy->slot_count += range.size / 8;
        for (uint64_t at = 0; at < range.size; at += PIECE_BYTES)
            g_array_append_vals(pieces,
                                &(struct piece){range.start + at, 8 * segment->place + at,
                                                MIN(range.size - at, PIECE_BYTES)},
                                1);
    }
    return true;
}

/* Pages that are not on the disk yet count against the memory, so it waits for the older ones. */
static bool write_piece(const struct heap_copy *copy, const struct piece *piece, const void *bytes)
{
    uint64_t kept = copy->room_bytes / 4, older = piece->offset - MIN(piece->offset, kept);

    errno = ENOSPC;
    if (pwrite(copy->fd, bytes, piece->size, (off_t)piece->offset) != (ssize_t)piece->size)
        return false;
    sync_file_range(copy->fd, (off_t)piece->offset, (off_t)piece->size, SYNC_FILE_RANGE_WRITE);
    if (older) {
        off_t start = (off_t)(older - MIN(older, 2 * PIECE_BYTES));

        sync_file_range(copy->fd, start, (off_t)older - start,
                        SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
        posix_fadvise(copy->fd, start, (off_t)older - start, POSIX_FADV_DONTNEED);
    }
    return true;
}

static void *copy_pieces(void *context)
{
    struct filling *filling = context;
    const struct heap_copy *copy = filling->copy;
    g_autofree void *buffer = copy->fd < 0 ? NULL : g_malloc(PIECE_BYTES);
    uint64_t unreported = 0;

    for (guint i; !filling->error && (i = filling->next++) < filling->pieces->len;) {
        const struct piece *piece = &g_array_index(filling->pieces, struct piece, i);

        if (!process_read_bulk(filling->process, piece->address,
                               buffer ? buffer : (char *)copy->slots + piece->offset, piece->size))
            filling->error = EFAULT;
        else if (buffer && !write_piece(copy, piece, buffer))
            filling->error = errno;
        else if ((unreported += piece->size) >= PIECE_BYTES &&
                 !filling->progress.goes_on(filling->progress.context))
            filling->error = ECANCELED;
        unreported %= PIECE_BYTES;
    }
    return NULL;
}

bool heap_copy_fill(struct heap_copy *copy, const struct process *process, const GArray *segments,
                    struct progress progress, GError **error)
{
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct piece));
    struct filling filling = {copy, process, progress, pieces};
    GThread *others[MAX_COPIERS - 1] = {NULL};

    if (!place_segments(copy, segments, pieces))
        return fail(error, ERROR_FAILED, "its GC's list of regions makes no sense.");

    /* The process's own threads stand still, so its cores are free. */
    uint64_t copiers = copy->fd < 0 ? at_most(8 * copy->slot_count / BYTES_FOR_A_COPIER,
                                              at_most(g_get_num_processors(), MAX_COPIERS))
                                    : 1;

    for (uint64_t i = 1; i < copiers; i++)
        others[i - 1] = g_thread_try_new("copier", copy_pieces, &filling, NULL);
    copy_pieces(&filling);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_clear_pointer(&others[i], g_thread_join);
    if (filling.error == EFAULT)
        return fail(error, ERROR_FAILED, "a part of its heap is not there.");
    return !filling.error || fail(error, ERROR_FAILED, "its heap could not be copied: %s.",
                                  g_strerror(filling.error));
}

void heap_copy_drop_before(const struct heap_copy *copy, uint64_t slot)
{
    madvise(copy->slots, 8 * slot / PIECE_BYTES * PIECE_BYTES, MADV_DONTNEED);
}
