#include "lazy_copy.h"

#include <sys/mman.h>

#define PAGE_BYTES 4096

struct lazy_copy {
    const struct memory *memory;
    uint64_t address;
    size_t size;
    uint8_t *bytes;
    unsigned failures;
    bool has_page[];
};

struct lazy_copy *lazy_copy_new(const struct memory *memory, uint64_t address, size_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, size, MADV_NOHUGEPAGE);

    struct lazy_copy *copy = g_malloc0(sizeof(*copy) + size / PAGE_BYTES + 1);

    *copy = (struct lazy_copy){memory, address, size, bytes};
    return copy;
}

void lazy_copy_free(struct lazy_copy *copy)
{
    if (!copy)
        return;
    munmap(copy->bytes, copy->size);
    g_free(copy);
}

struct cursor lazy_copy_bytes(const struct lazy_copy *copy)
{
    return cursor_over(copy->bytes, copy->size);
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

bool lazy_copy_complete(struct lazy_copy *copy)
{
    bool is_whole = lazy_copy_fetch(copy, lazy_copy_bytes(copy), copy->size);

    copy->memory = NULL;
    return is_whole;
}

unsigned lazy_copy_failures(const struct lazy_copy *copy)
{
    return copy->failures;
}
