#include "cached_reader.h"

#define LEAST_BYTES 64
#define NEAR_BYTES 2048 /* copying more than this costs more than a system call */
#define PAGE_BYTES 4096

void cached_reader_init(struct cached_reader *cached_reader, const struct process *process)
{
    cached_reader->process = process;
    cached_reader->address = cached_reader->size = 0;
}

static bool has(const struct cached_reader *cached_reader, uint64_t address, size_t size)
{
    uint64_t offset = address - cached_reader->address;

    return offset <= cached_reader->size && size <= cached_reader->size - offset;
}

static bool move_to(struct cached_reader *cached_reader, uint64_t address, size_t size)
{
    bool is_read = process_read(cached_reader->process, address, cached_reader->bytes, size);

    cached_reader->address = address;
    cached_reader->size = is_read ? size : 0;
    return is_read;
}

void cached_reader_cover(struct cached_reader *cached_reader, uint64_t address, size_t size)
{
    if (!has(cached_reader, address, size))
        move_to(cached_reader, address, MIN(size, CACHED_READER_BYTES));
}

uint64_t cached_reader_uint(struct cached_reader *cached_reader, uint64_t address, size_t size)
{
    if (!has(cached_reader, address, size)) {
        bool is_next = address - cached_reader->address < cached_reader->size + NEAR_BYTES;
        size_t wanted =
            CLAMP(is_next ? 4 * cached_reader->size : 0, LEAST_BYTES, CACHED_READER_BYTES);

        /* The next page may not be there. */
        if (!move_to(cached_reader, address, wanted))
            move_to(cached_reader, address, MAX(PAGE_BYTES - address % PAGE_BYTES, size));
    }
    return cursor_uint_at(cursor_over(cached_reader->bytes, cached_reader->size),
                          address - cached_reader->address, size);
}
