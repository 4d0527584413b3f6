#include "memory_share.h"

#include <allocbpf/cleanup.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

/* Only the initial user namespace may load BPF, so every allocbpf finds the same inode here, in any
 * container. A byte of it stands for each share. Locks end with their holder.
 */
#define COMMON_FILE "/proc/self/ns/user"

struct memory_share {
    int fd;
    unsigned rank;
};

static bool set_lock(int fd, off_t byte, short type)
{
    return !fcntl(fd, F_OFD_SETLK, &(struct flock){type, SEEK_SET, byte, 1});
}

/* The file cannot be opened for writing, so locks are shared ones. Of two takers that meet, at
 * least one sees the other's, and lets go. Where locks do not work, nobody has any. */
static bool take_byte(int fd, off_t byte)
{
    struct flock other = {F_WRLCK, SEEK_SET, byte, 1};

    if (!set_lock(fd, byte, F_RDLCK) || fcntl(fd, F_OFD_GETLK, &other) || other.l_type == F_UNLCK)
        return true;
    set_lock(fd, byte, F_UNLCK);
    return false;
}

struct memory_share *memory_share_take(unsigned ranks)
{
    struct memory_share share = {open(COMMON_FILE, O_RDONLY | O_CLOEXEC)};

    for (; share.rank < ranks; share.rank++) {
        if (take_byte(share.fd, share.rank))
            return g_memdup2(&share, sizeof(share));
    }
    close_if_open(share.fd);
    return NULL;
}

void memory_share_free(struct memory_share *share)
{
    if (share && share->fd >= 0)
        close(share->fd);
    g_free(share);
}

uint64_t memory_share_of(const struct memory_share *share, uint64_t room_bytes)
{
    return room_bytes >> (share->rank + 1);
}
