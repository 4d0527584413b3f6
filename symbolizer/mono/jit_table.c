#include "jit_table.h"

#include "mono_names.h"
#include "seq_points.h"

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
    uint64_t owner; /* a MonoMethod or a MonoTrampInfo; 0 in the tombstone of freed code */
    uint64_t map;
    uint32_t unwind_index, flags;
};

static struct entry read_entry(const struct mono_view *mono, struct memory_reader *reader,
                               uint64_t address)
{
    uint8_t bytes[MONO_JIT_INFO_BYTES];
    struct cursor info = cursor_over(bytes, sizeof(bytes));

    memory_read(reader, address, bytes, sizeof(bytes));
    return (struct entry){
        .range.start = cursor_uint_at(info, mono->layout.jit_info_start, 8),
        .range.size = cursor_uint_at(info, mono->layout.jit_info_size, 4),
        .owner = cursor_uint_at(info, MONO_JIT_INFO_METHOD, 8),
        .map = cursor_uint_at(info, MONO_JIT_INFO_MAP, 8),
        .unwind_index = (uint32_t)cursor_uint_at(info, MONO_JIT_INFO_UNWIND_INDEX, 4),
        .flags = (uint32_t)cursor_uint_at(info, MONO_JIT_INFO_FLAGS, 4),
    };
}

/* A chunk that makes no sense counts as absent. */
static void read_chunk(struct memory_reader *reader, uint64_t table, uint64_t index,
                       struct chunk *chunk)
{
    memory_read(reader, memory_pointer(reader, table, MONO_JIT_TABLE_CHUNKS + 8 * index), chunk,
                sizeof(*chunk));
    reader->failed |= chunk->count > CHUNK_CAPACITY;
    chunk->count = reader->failed ? 0 : chunk->count;
}

static uint64_t count_chunks(struct memory_reader *reader, uint64_t table)
{
    return at_most(memory_field(reader, table, MONO_JIT_TABLE_COUNT, 4), MAX_CHUNKS);
}

static uint64_t table_of(const struct mono_view *mono, struct memory_reader *reader,
                         uint64_t domain)
{
    return memory_pointer(reader, domain, mono->layout.domain_jit_table);
}

static uint32_t first_entry_past(const struct mono_view *mono, struct memory_reader *reader,
                                 const struct chunk *chunk, uint64_t address)
{
    uint32_t low = 0, high = chunk->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;
        struct entry entry = read_entry(mono, reader, chunk->entries[middle]);

        if (address < entry.range.start + entry.range.size)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool search_table(const struct mono_view *mono, struct memory_reader *reader, uint64_t table,
                         uint64_t address, struct entry *entry)
{
    uint64_t count = count_chunks(reader, table), low = 0, high = count ? count - 1 : 0;
    struct chunk chunk;

    while (low < high) {
        uint64_t middle = (low + high) / 2;

        read_chunk(reader, table, middle, &chunk);
        if (address < chunk.code_end)
            high = middle;
        else
            low = middle + 1;
    }
    /* Tombstones, and an insertion that is under way, can leave the entry a little further on. */
    for (uint64_t index = low; index < MIN(count, low + CHUNKS_TO_SCAN); index++) {
        read_chunk(reader, table, index, &chunk);
        for (uint32_t i = first_entry_past(mono, reader, &chunk, address); i < chunk.count; i++) {
            *entry = read_entry(mono, reader, chunk.entries[i]);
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
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct memory_reader reader = process_reader(mono->process);
        uint64_t table = table_of(mono, &reader, domain);
        bool is_found = search_table(mono, &reader, table, address, entry);

        if (table == table_of(mono, &reader, domain) && !reader.failed)
            return is_found;
    }
    return false;
}

static struct unwind_rule read_rule(const struct mono_view *mono, const struct entry *entry,
                                    uint64_t address)
{
    struct memory_reader reader = process_reader(mono->process);
    uint64_t cache = memory_pointer(&reader, mono->module->bias + mono->layout.unwind_cache, 0);
    uint64_t data = memory_pointer(&reader, cache, UINT64_C(8) * entry->unwind_index);
    uint64_t size = memory_field(&reader, data, 0, 4);
    uint8_t ops[MAX_UNWIND_BYTES];

    if (entry->flags & FLAG_OWN_UNWIND_DATA || !size || size > sizeof(ops) ||
        !memory_read(&reader, data + 4, ops, size))
        return (struct unwind_rule){UNWIND_NONE};
    return mono_unwind_rule(cursor_over(ops, size), address - entry->range.start);
}

size_t mono_read_domains(const struct mono_view *mono, uint64_t domains[MAX_MONO_DOMAINS])
{
    struct memory_reader reader = process_reader(mono->process);
    uint64_t bias = mono->module->bias;
    size_t count =
        at_most(memory_field(&reader, bias + mono->layout.domain_count, 0, 2), MAX_MONO_DOMAINS);

    memory_read(&reader, memory_pointer(&reader, bias + mono->layout.domains, 0), domains,
                count * sizeof(domains[0]));
    return reader.failed ? 0 : count;
}

bool mono_jit_entries(const struct mono_view *mono, uint64_t domain, GArray *entries)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct memory_reader reader = process_reader(mono->process);
        uint64_t table = table_of(mono, &reader, domain), count = count_chunks(&reader, table);
        struct chunk chunk;

        for (uint64_t i = 0; i < count && !reader.failed; i++) {
            read_chunk(&reader, table, i, &chunk);
            g_array_append_vals(entries, chunk.entries, chunk.count);
            reader.failed |= entries->len > MAX_ENTRIES;
        }
        if (table == table_of(mono, &reader, domain) && !reader.failed)
            return true;
        g_array_set_size(entries, 0);
    }
    return false;
}

uint64_t mono_jit_method_of(struct memory_reader *reader, uint64_t entry)
{
    return memory_field(reader, entry, MONO_JIT_INFO_FLAGS, 4) & FLAG_TRAMPOLINE
               ? 0
               : memory_pointer(reader, entry, MONO_JIT_INFO_METHOD);
}

static char *trampoline_name(const struct mono_view *mono, uint64_t info)
{
    struct memory_reader reader = process_reader(mono->process);
    g_autofree char *name =
        memory_string(&reader, memory_pointer(&reader, info, MONO_TRAMPOLINE_NAME));

    return mono_trampoline_name(name);
}

bool mono_jit_find(const struct mono_view *mono, uint64_t address, struct code_info *code)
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
        *code = (struct code_info){
            .kind = SYMBOL_RUNTIME,
            .rule = read_rule(mono, &entry, address),
            .start = entry.range.start,
            .function = entry.range,
            .is_jit = true,
            .is_unloadable = i > 0, /* the root domain is the first */
        };
        if (entry.flags & FLAG_TRAMPOLINE)
            code->name = trampoline_name(mono, entry.owner);
        else
            mono_describe_method(mono, entry.owner, code);
        if (code->il.image)
            code->il.span = mono_span_in_jit_code(process_memory(mono->process), entry.map,
                                                  address - entry.range.start);
        return true;
    }
    return false;
}

bool mono_jit_first_method(const struct mono_view *mono, uint64_t *method)
{
    uint64_t domain;
    struct chunk chunk;

    *method = 0;
    /* The library may be only partly mapped yet. */
    if (!process_read(mono->process, mono->module->bias + mono->layout.root_domain, &domain,
                      sizeof(domain)) ||
        !domain)
        return true;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct memory_reader reader = process_reader(mono->process);
        uint64_t table = table_of(mono, &reader, domain);

        read_chunk(&reader, table, 0, &chunk);
        if (memory_pointer(&reader, table, MONO_JIT_TABLE_DOMAIN) != domain || reader.failed)
            continue;
        for (uint32_t i = 0; i < chunk.count && !*method; i++)
            *method = mono_jit_method_of(&reader, chunk.entries[i]);
        return true;
    }
    return false;
}

uint64_t *mono_read_vtables(const struct mono_view *mono, uint64_t domain, uint32_t *count)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct memory_reader reader = process_reader(mono->process);
        uint64_t array = memory_pointer(&reader, domain,
                                        mono->layout.domain_name + MONO_DOMAIN_VTABLES_FROM_NAME);

        *count = (uint32_t)memory_field(&reader, array, sizeof(uint64_t), sizeof(*count));

        uint64_t address = memory_pointer(&reader, array, 0);
        g_autofree uint64_t *vtables = memory_array(&reader, address, *count, sizeof(*vtables));

        if (vtables && address == memory_pointer(&reader, array, 0))
            return g_steal_pointer(&vtables);
    }
    return NULL;
}
