#include "glibc_heap.h"

#include "native_records.h"
#include "word_keys.h"

#include <allocbpf/units.h>

#define MAX_DATA_BYTES (256 * KIB)
#define MAX_ARENAS 4096
#define MAX_FREE_CHUNKS 1000000
#define ATTEMPTS 4
#define MAX_CACHED_BYTES 1040 /* of a block that a thread keeps for itself once it is freed */
#define ADDRESS_BITS 48
#define BINS 127

/* A struct malloc_state. Each bin is a ring of free chunks, and links to itself if it is empty. */
struct arena {
    uint64_t flags[2], fast_bins[10], top, last_remainder;
    uint64_t bins[BINS][2];
    uint64_t bin_map[2], next, next_free, threads, system_bytes;
};

struct chunk {
    uint64_t size_before, size, next, previous;
};

struct glibc_heap {
    const struct process *process;
    uint64_t main_arena; /* or 0 */
    GHashTable *keys;    /* the C library's random words. One marks the blocks in threads' caches */
};

/* A bin's links are where those of a chunk at this address would be. */
static uint64_t bin_address(uint64_t arena, size_t bin)
{
    return arena + offsetof(struct arena, bins) + 2 * sizeof(uint64_t) * bin - CHUNK_HEADER_BYTES;
}

/* The last bin is never used, and the arenas are a ring. */
static bool is_main_arena(const struct process *process, uint64_t address)
{
    struct arena arena = {.next = address};

    for (int i = 0; i < MAX_ARENAS; i++) {
        uint64_t at = arena.next;

        if (!process_read(process, at, &arena, sizeof(arena)) ||
            arena.bins[BINS - 1][0] != bin_address(at, BINS - 1))
            return false;
        if (arena.next == address)
            return true;
    }
    return false;
}

static void search_data(struct glibc_heap *heap, struct code_range range)
{
    struct memory_reader reader = process_reader(heap->process);
    uint64_t count = at_most(range.size, MAX_DATA_BYTES) / sizeof(uint64_t);
    g_autofree uint64_t *words = memory_array(&reader, range.start, count, sizeof(uint64_t));

    for (uint64_t i = 0; words && i < count; i++) {
        uint64_t address = range.start + 8 * i;
        uint64_t arena = address - offsetof(struct arena, bins[BINS - 1]);

        if (words[i] >> ADDRESS_BITS && words[i] != UINT64_MAX)
            g_hash_table_add(heap->keys, GSIZE_TO_POINTER(words[i]));
        if (!heap->main_arena && words[i] == address - CHUNK_HEADER_BYTES &&
            is_main_arena(heap->process, arena))
            heap->main_arena = arena;
    }
}

/* Its variables are in one mapping of its file, and the one that follows that. */
struct glibc_heap *glibc_heap_new(struct process *process, const struct module *libc)
{
    struct glibc_heap heap = {process, 0, g_hash_table_new(hash_word, NULL)};
    g_autoptr(GArray) writable = process_writable_ranges(process);
    uint64_t variable = libc->bias + elf_image_export(libc->image, "_IO_2_1_stdin_");
    const struct code_range *data = code_ranges_find(writable, variable);
    const struct code_range *zeros =
        data ? code_ranges_find(writable, data->start + data->size) : NULL;

    if (data)
        search_data(&heap, *data);
    if (zeros)
        search_data(&heap, (struct code_range){zeros->start, at_most(zeros->size, 64 * KIB)});
    return g_memdup2(&heap, sizeof(heap));
}

void glibc_heap_free(struct glibc_heap *heap)
{
    if (heap)
        g_hash_table_unref(heap->keys);
    g_free(heap);
}

bool glibc_heap_is_found(const struct glibc_heap *heap)
{
    return heap->main_arena;
}

/* Returns false if it has changed meanwhile. */
static bool add_bin(const struct process *process, uint64_t bin, uint64_t *bytes, uint64_t *left)
{
    struct chunk chunk;
    uint64_t sum = 0;

    process_read(process, bin, &chunk, sizeof(chunk));
    for (uint64_t previous = bin, at = chunk.next; at != bin; previous = at, at = chunk.next) {
        if (!*left || !process_read(process, at, &chunk, sizeof(chunk)) ||
            chunk.previous != previous)
            return false;
        sum += chunk.size & ~CHUNK_FLAGS;
        --*left;
    }
    *bytes += sum;
    return true;
}

/* Returns false if it kept changing. */
static bool add_arena(const struct process *process, uint64_t address, const struct arena *arena,
                      uint64_t *bytes, uint64_t *left)
{
    struct memory_reader reader = process_reader(process);
    uint64_t free_bytes =
        memory_pointer(&reader, arena->top, offsetof(struct chunk, size)) & ~CHUNK_FLAGS;

    for (size_t bin = 0; bin < BINS; bin++) {
        bool is_read = arena->bins[bin][0] == bin_address(address, bin);

        for (int attempt = 0; attempt < ATTEMPTS && !is_read; attempt++)
            is_read = add_bin(process, bin_address(address, bin), &free_bytes, left);
        if (!is_read)
            return false;
    }
    if (reader.failed || free_bytes > arena->system_bytes)
        return false;
    *bytes += arena->system_bytes - free_bytes;
    return true;
}

bool glibc_heap_used_bytes(const struct glibc_heap *heap, uint64_t *bytes)
{
    struct arena arena = {.next = heap->main_arena};
    uint64_t left = MAX_FREE_CHUNKS;

    *bytes = 0;
    for (int i = 0; i < MAX_ARENAS; i++) {
        uint64_t address = arena.next;
        bool is_read = false;

        for (int attempt = 0; attempt < ATTEMPTS && !is_read; attempt++)
            is_read = process_read(heap->process, address, &arena, sizeof(arena)) &&
                      add_arena(heap->process, address, &arena, bytes, &left);
        if (!is_read || arena.next == heap->main_arena)
            return is_read;
    }
    return false;
}

/* A freed chunk's header stays as it was if it is merged with the free one before it. */
bool glibc_heap_has_block(const struct glibc_heap *heap, uint64_t address, uint64_t bytes,
                          bool is_mapped)
{
    struct memory_reader reader = process_reader(heap->process);
    uint64_t start = address - CHUNK_HEADER_BYTES;
    struct chunk chunk;

    if (!memory_read(&reader, start, &chunk, sizeof(chunk)) ||
        (chunk.size & ~CHUNK_FLAGS) != bytes || !(chunk.size & CHUNK_IS_MAPPED) != !is_mapped)
        return false;
    if (is_mapped)
        return true;
    if (bytes <= MAX_CACHED_BYTES &&
        g_hash_table_contains(heap->keys, GSIZE_TO_POINTER(chunk.previous)))
        return false;
    return memory_pointer(&reader, start + bytes, offsetof(struct chunk, size)) &
               CHUNK_FOLLOWS_USED &&
           (chunk.size & CHUNK_FOLLOWS_USED ||
            (memory_pointer(&reader, start - chunk.size_before, offsetof(struct chunk, size)) &
             ~CHUNK_FLAGS) == chunk.size_before);
}
