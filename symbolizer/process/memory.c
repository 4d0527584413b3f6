#include "memory.h"

#include <allocbpf/units.h>
#include <unistd.h>

#define STRING_STEP_BYTES 256 /* divides a page, so no step reaches past the string's last one */
#define MAX_STRING_BYTES MIB
#define MAX_ARRAY_BYTES (64 * MIB)

static size_t read_file(const struct memory *memory, uint64_t offset, void *bytes, size_t size)
{
    ssize_t count = pread(memory->fd, bytes, size, (off_t)offset);

    return (size_t)MAX(count, 0);
}

struct memory memory_in_file(int fd)
{
    return (struct memory){read_file, fd};
}

struct cursor memory_prefix(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    return cursor_over(bytes,
                       address < memory->lowest ? 0 : memory->read(memory, address, bytes, size));
}

bool memory_copy(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (memory_prefix(memory, address, bytes, size).size == size)
        return true;
    memset(bytes, 0, size);
    return false;
}

static const uint8_t *cached_page(const struct memory_reader *reader, uint64_t page)
{
    struct page_cache *pages = reader->pages;
    size_t place = page / CACHED_PAGE_BYTES % CACHED_PAGES;

    if (pages->addresses[place] != page)
        pages->addresses[place] =
            memory_copy(reader->memory, page, pages->bytes[place], CACHED_PAGE_BYTES) ? page : 0;
    return pages->addresses[place] ? pages->bytes[place] : NULL;
}

bool memory_read(struct memory_reader *reader, uint64_t address, void *bytes, size_t size)
{
    size_t offset = address % CACHED_PAGE_BYTES;
    const uint8_t *page = reader->pages && size <= CACHED_PAGE_BYTES - offset
                              ? cached_page(reader, address - offset)
                              : NULL;

    if (page)
        memcpy(bytes, page + offset, size);

    bool is_read = page || memory_copy(reader->memory, address, bytes, size);

    reader->failed |= !is_read;
    return is_read;
}

uint64_t memory_field(struct memory_reader *reader, uint64_t structure, uint64_t offset,
                      size_t size)
{
    uint64_t value = 0;

    if (structure)
        memory_read(reader, structure + offset, &value, MIN(size, sizeof(value)));
    return value;
}

uint64_t memory_pointer(struct memory_reader *reader, uint64_t structure, uint64_t offset)
{
    return memory_field(reader, structure, offset, sizeof(uint64_t));
}

void *memory_array(struct memory_reader *reader, uint64_t address, uint64_t count,
                   size_t element_bytes)
{
    bool is_absurd = count > MAX_ARRAY_BYTES / element_bytes;

    reader->failed |= is_absurd;
    if (!count || is_absurd)
        return NULL;

    g_autofree void *array = g_malloc_n(count, element_bytes);

    return memory_read(reader, address, array, count * element_bytes) ? g_steal_pointer(&array)
                                                                      : NULL;
}

char *memory_string(struct memory_reader *reader, uint64_t address)
{
    g_autoptr(GString) text = g_string_new(NULL);

    while (text->len < MAX_STRING_BYTES) {
        char step[STRING_STEP_BYTES];
        size_t size = sizeof(step) - (address + text->len) % sizeof(step);

        if (!memory_read(reader, address + text->len, step, size))
            break;

        size_t length = strnlen(step, size);

        g_string_append_len(text, step, (gssize)length);
        if (length < size)
            return g_string_free(g_steal_pointer(&text), false);
    }
    reader->failed = true;
    return NULL;
}
