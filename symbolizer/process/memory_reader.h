/* Reads of a process's memory that together give one answer, such as a name. Like a cursor, a
 * reader gives 0 for what is absent and sets `failed`, so that its user can check once, at the end,
 * and keep nothing that was made of such zeros. */
#pragma once

#include "process.h"

/* Saves system calls in a burst of scattered reads. A page is as it was when first read, so clear
 * the cache after learning of new addresses from anywhere else. */
typedef struct page_cache PageCache;

struct page_cache *page_cache_new(void);
void page_cache_free(struct page_cache *pages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageCache, page_cache_free)
void page_cache_clear(struct page_cache *pages);

struct memory_reader {
    const struct process *process;
    struct page_cache *pages; /* or NULL */
    bool failed;
};

/* As process_read. */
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
