/* An address space with holes: a live process's, a core dump's, or a file's bytes. No read takes an
 * absent page for one of zeros. */
#pragma once

#include <allocbpf/cursor.h>
#include <glib.h>

#define CACHED_PAGES 1024
#define CACHED_PAGE_BYTES 4096

struct memory {
    /* Returns how many of the bytes are there, up to the first that is not. */
    size_t (*read)(const struct memory *memory, uint64_t address, void *bytes, size_t size);
    int fd;          /* for `read` alone */
    uint64_t lowest; /* nothing below this is there, or is asked for */
};

/* Its addresses are offsets in the file, which stays the caller's. */
struct memory memory_in_file(int fd);

/* Copies all of `size` bytes, or returns false and clears them. */
bool memory_copy(const struct memory *memory, uint64_t address, void *bytes, size_t size);
/* Copies as many as are there, and returns a cursor over those. */
struct cursor memory_prefix(const struct memory *memory, uint64_t address, void *bytes,
                            size_t size);

/* Saves system calls in a burst of scattered reads. A page is as it was when first read, so clear
 * the cache after learning of new addresses from anywhere else. */
typedef struct page_cache {
    uint64_t addresses[CACHED_PAGES]; /* each page has one place, by its address */
    uint8_t bytes[CACHED_PAGES][CACHED_PAGE_BYTES];
} PageCache;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageCache, g_free)

static inline void page_cache_clear(struct page_cache *pages)
{
    memset(pages->addresses, 0, sizeof(pages->addresses));
}

/* Reads that together give one answer, such as a name. Like a cursor, a reader gives 0 for what is
 * absent and sets `failed`. Its user checks that once, and keeps nothing made of such zeros. */
struct memory_reader {
    const struct memory *memory;
    struct page_cache *pages; /* or NULL */
    bool failed;
};

/* As memory_copy. */
bool memory_read(struct memory_reader *reader, uint64_t address, void *bytes, size_t size);

/* A field of up to 8 bytes. Those of a null pointer are 0, and that is no failure. */
uint64_t memory_field(struct memory_reader *reader, uint64_t structure, uint64_t offset,
                      size_t size);
uint64_t memory_pointer(struct memory_reader *reader, uint64_t structure, uint64_t offset);

/* An array, which the caller frees; NULL if it is empty, absent or of an absurd size. */
void *memory_array(struct memory_reader *reader, uint64_t address, uint64_t count,
                   size_t element_bytes);

/* A whole C string, which the caller frees; NULL if its end cannot be read. */
char *memory_string(struct memory_reader *reader, uint64_t address);
