#include "lazy_copy.h"

#include <sys/mman.h>

#define PAGE_BYTES 4096

bool lazy_copy_init(struct lazy_copy *copy, const struct memory *memory, uint64_t address,
                    size_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, size, MADV_NOHUGEPAGE);
    *copy = (struct lazy_copy){memory, address, size, bytes, g_new0(bool, size / PAGE_BYTES + 1)};
    return true;
}

void lazy_copy_clear(struct lazy_copy *copy)
{
    if (copy->bytes)
        munmap(copy->bytes, copy->size);
    g_free(copy->has_page);
}

bool lazy_copy_fetch(struct lazy_copy *copy, struct cursor place, size_t size)
{
    if (!cursor_left(&place))
        return true;

    size_t start = (size_t)(place.bytes - copy->bytes) + place.at;
    size_t end = start + MIN(size, cursor_left(&place));

    for (size_t at = start - start % PAGE_BYTES; at < end; at += PAGE_BYTES) {
        size_t bytes = MIN(PAGE_BYTES, copy->size - at);

        if (!copy->has_page[at / PAGE_BYTES] &&
            !memory_copy(copy->memory, copy->address + at, copy->bytes + at, bytes)) {
            copy->failures++;
            return false;
        }
        copy->has_page[at / PAGE_BYTES] = true;
    }
    return true;
}
