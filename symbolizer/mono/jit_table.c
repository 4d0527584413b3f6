#include "jit_table.h"

#include "unwind_ops.h"

#include <allocbpf/units.h>

#define MAX_ENTRIES (1U << 22)
#define MAX_CHUNKS (1U << 20)
#define MAX_UNWIND_BYTES 1024
#define CHUNK_CAPACITY 64
#define CHUNKS_TO_SCAN 4
#define ATTEMPTS 3

#define FLAG_OWN_UNWIND_DATA (1U << 20)
#define FLAG_AOT (1U << 21)
#define FLAG_TRAMPOLINE (1U << 28)

/* MonoJitInfoTableChunk. Chunks, and the entries in each, are sorted by where their code ends. */
struct chunk {
    int32_t references;
    uint32_t count;
    uint64_t code_end;
    uint64_t tombstones;
    uint64_t entries[CHUNK_CAPACITY];
};

struct entry {
    struct code_range range;
    uint64_t owner; /* 0 in the tombstone of code that was freed */
    uint32_t unwind_index, flags;
};

static struct entry read_entry(const struct mono_view *mono, uint64_t address)
{
    uint8_t bytes[MONO_JIT_INFO_BYTES];
    struct cursor info = cursor_over(bytes, sizeof(bytes));

    memory_read(&(struct memory_reader){mono->process, mono->pages}, address, bytes, sizeof(bytes));
    return (struct entry){
        .range.start = cursor_uint_at(info, mono->layout.jit_info_start, 8),
        .range.size = cursor_uint_at(info, mono->layout.jit_info_size, 4),
        .owner = cursor_uint_at(info, MONO_JIT_INFO_METHOD, 8),
        .unwind_index = (uint32_t)cursor_uint_at(info, MONO_JIT_INFO_UNWIND_INDEX, 4),
        .flags = (uint32_t)cursor_uint_at(info, MONO_JIT_INFO_FLAGS, 4),
    };
}

/* A chunk that cannot be read, or makes no sense, is empty. */
static void read_chunk(const struct mono_view *mono, uint64_t table, uint64_t index,
                       struct chunk *chunk)
{
    uint64_t address = process_pointer(mono->process, table + MONO_JIT_TABLE_CHUNKS + 8 * index);

    process_read(mono->process, address, chunk, sizeof(*chunk));
    if (chunk->count > CHUNK_CAPACITY)
        chunk->count = 0;
}

static uint32_t first_entry_past(const struct mono_view *mono, const struct chunk *chunk,
                                 uint64_t address)
{
    uint32_t low = 0, high = chunk->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;
        struct entry entry = read_entry(mono, chunk->entries[middle]);

        if (address < entry.range.start + entry.range.size)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool search_table(const struct mono_view *mono, uint64_t table, uint64_t address,
                         struct entry *entry)
{
    uint64_t count =
        at_most(process_uint(mono->process, table + MONO_JIT_TABLE_COUNT, 4), MAX_CHUNKS);
    uint64_t low = 0, high = count ? count - 1 : 0;
    struct chunk chunk;

    while (low < high) {
        uint64_t middle = (low + high) / 2;

        read_chunk(mono, table, middle, &chunk);
        if (address < chunk.code_end)
            high = middle;
        else
            low = middle + 1;
    }
    /* Tombstones, and an insertion that is under way, can leave the entry a little further on. */
    for (uint64_t index = low; index < MIN(count, low + CHUNKS_TO_SCAN); index++) {
        read_chunk(mono, table, index, &chunk);
        for (uint32_t i = first_entry_past(mono, &chunk, address); i < chunk.count; i++) {
            *entry = read_entry(mono, chunk.entries[i]);
            if (entry->owner && address < entry->range.start + entry->range.size)
                return address >= entry->range.start;
        }
    }
    return false;
}

/* A table is replaced and freed when it fills up, and we hold no lock. */
static bool search_domain(const struct mono_view *mono, uint64_t domain, uint64_t address,
                          struct entry *entry)
{
    uint64_t field = domain + mono->layout.domain_jit_table;

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t table = process_pointer(mono->process, field);
        bool is_found = search_table(mono, table, address, entry);

        if (table == process_pointer(mono->process, field))
            return is_found;
    }
    return false;
}

static struct unwind_rule read_rule(const struct mono_view *mono, const struct entry *entry,
                                    uint64_t address)
{
    const struct process *process = mono->process;
    uint64_t cache = process_pointer(process, mono->module->bias + mono->layout.unwind_cache);
    uint64_t data = process_pointer(process, cache + UINT64_C(8) * entry->unwind_index);
    uint64_t size = process_uint(process, data, 4);
    uint8_t ops[MAX_UNWIND_BYTES];

    if (entry->flags & FLAG_OWN_UNWIND_DATA || !size || size > sizeof(ops) ||
        !process_read(process, data + 4, ops, size))
        return (struct unwind_rule){UNWIND_NONE};
    return mono_unwind_rule(cursor_over(ops, size), address - entry->range.start);
}

size_t mono_read_domains(const struct mono_view *mono, uint64_t domains[MAX_MONO_DOMAINS])
{
    const struct process *process = mono->process;
    uint64_t bias = mono->module->bias;
    size_t count =
        at_most(process_uint(process, bias + mono->layout.domain_count, 2), MAX_MONO_DOMAINS);

    return process_read(process, process_pointer(process, bias + mono->layout.domains), domains,
                        count * sizeof(domains[0]))
               ? count
               : 0;
}

static bool read_table(const struct mono_view *mono, uint64_t table, GArray *entries)
{
    struct memory_reader reader = {mono->process};
    uint64_t count = at_most(memory_field(&reader, table, MONO_JIT_TABLE_COUNT, 4), MAX_CHUNKS);
    g_autofree uint64_t *chunks =
        memory_array(&reader, table + MONO_JIT_TABLE_CHUNKS, count, sizeof(*chunks));
    struct chunk chunk;

    g_array_set_size(entries, 0);
    for (uint64_t i = 0; chunks && i < count; i++) {
        if (!memory_read(&reader, chunks[i], &chunk, sizeof(chunk)) ||
            chunk.count > CHUNK_CAPACITY || entries->len > MAX_ENTRIES)
            return false;
        g_array_append_vals(entries, chunk.entries, chunk.count);
    }
    return !reader.failed;
}

bool mono_jit_entries(const struct mono_view *mono, uint64_t domain, GArray *entries)
{
    uint64_t field = domain + mono->layout.domain_jit_table;

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t table = process_pointer(mono->process, field);

        if (read_table(mono, table, entries) && table == process_pointer(mono->process, field))
            return true;
    }
    g_array_set_size(entries, 0);
    return false;
}

uint64_t mono_jit_method_of(const struct mono_view *mono, uint64_t address)
{
    struct entry entry = read_entry(mono, address);

    return entry.flags & FLAG_TRAMPOLINE ? 0 : entry.owner;
}

bool mono_jit_find(const struct mono_view *mono, uint64_t address, struct mono_jit_code *code)
{
    uint64_t domains[MAX_MONO_DOMAINS];
    size_t count = mono_read_domains(mono, domains);
    struct entry entry;

    for (size_t i = 0; i < count; i++) {
        if (!domains[i] || !search_domain(mono, domains[i], address, &entry))
            continue;
        /* Mono adds precompiled methods as exceptions pass them. Their rules are in their image. */
        if (entry.flags & FLAG_AOT)
            return false;
        *code = (struct mono_jit_code){
            .range = entry.range,
            .owner = entry.owner,
            .is_unloadable = i > 0, /* the root domain is the first */
            .is_trampoline = entry.flags & FLAG_TRAMPOLINE,
            .rule = read_rule(mono, &entry, address),
        };
        return true;
    }
    return false;
}

bool mono_jit_first_method(const struct mono_view *mono, uint64_t *method)
{
    const struct process *process = mono->process;
    uint64_t domain = process_pointer(process, mono->module->bias + mono->layout.root_domain);
    struct chunk chunk;

    *method = 0;
    if (!domain)
        return true;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t table = process_pointer(process, domain + mono->layout.domain_jit_table);

        read_chunk(mono, table, 0, &chunk);
        if (process_pointer(process, table + MONO_JIT_TABLE_DOMAIN) != domain)
            continue;
        for (uint32_t i = 0; i < chunk.count && !*method; i++)
            *method = mono_jit_method_of(mono, chunk.entries[i]);
        return true;
    }
    return false;
}
