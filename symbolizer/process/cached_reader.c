#include "cached_reader.h"

#define LEAST_BYTES 64
#define NEAR_BYTES 2048 /* copying more than this costs more than a system call */

void cached_reader_init(struct cached_reader *reader, const struct process *process)
{
    reader->memory = process_memory(process);
    reader->address = reader->size = 0;
    reader->failed = false;
}

static bool has(const struct cached_reader *reader, uint64_t address, size_t size)
{
    uint64_t offset = address - reader->address;

    return offset <= reader->size && size <= reader->size - offset;
}

void cached_reader_cover(struct cached_reader *reader, uint64_t address, size_t size)
{
    if (has(reader, address, size))
        return;
    reader->address = address;
    reader->size =
        memory_prefix(reader->memory, address, reader->bytes, MIN(size, CACHED_READER_BYTES)).size;
}

uint64_t cached_reader_uint(struct cached_reader *reader, uint64_t address, size_t size)
{
    if (!has(reader, address, size)) {
        bool is_next = address - reader->address < reader->size + NEAR_BYTES;

        cached_reader_cover(reader, address, MAX(is_next ? 4 * reader->size : 0, LEAST_BYTES));
        reader->failed |= reader->size < size;
    }
    return cursor_uint_at(cursor_over(reader->bytes, reader->size), address - reader->address,
                          size);
}
