#include "entry_points.h"

#include "code_map.h"
#include "coreclr_names.h"
#include "metadata/il.h"

#define MAX_STUBS 4 /* in a row: one that forwards, and one that counts calls, are usual */
#define SLOTS_IN_CHUNK 8
#define SLOTS_OF_OBJECT 4
#define MAX_SLOTS 64
#define MAX_CHUNKS 16
#define MAX_GUARDS 16
#define METHOD_ALIGNMENT 8
#define MAX_BODY_BYTES (256U << 10)

/* Its own code behind a slot, or 0. */
static uint64_t code_behind(const struct coreclr_entry *entry, uint64_t slot)
{
    struct memory_reader reader = process_reader(entry->clr->process);
    uint64_t address = memory_pointer(&reader, slot, 0);

    for (int i = 0; i <= MAX_STUBS && address; i++) {
        uint8_t bytes[MAX_STUB_BYTES];
        struct coreclr_code code;

        if (entry->slot && address == entry->code)
            return address;
        if (!coreclr_find_code(entry->clr, address, false, &code))
            return 0;
        if (code.method) {
            coreclr_describe_method(entry->clr, code.method, &code.info);
            g_free(code.info.name);
            return code.info.il.token == entry->token && code.info.start == address ? address : 0;
        }
        address = memory_pointer(
            &reader,
            coreclr_stub_cell(memory_prefix(reader.memory, address, bytes, sizeof(bytes)), address),
            0);
    }
    return 0;
}

static void find_slot(struct coreclr_entry *entry)
{
    const struct coreclr_layout *layout = &entry->clr->layout;
    struct memory_reader reader = process_reader(entry->clr->process);
    uint64_t count = memory_field(&reader, entry->type, layout->type_virtual_count, 2);

    for (uint64_t i = SLOTS_OF_OBJECT; i < MIN(count, MAX_SLOTS) && !entry->slot; i++) {
        uint64_t slot = memory_pointer(&reader, entry->type,
                                       layout->type_bytes + sizeof(slot) * (i / SLOTS_IN_CHUNK)) +
                        sizeof(slot) * (i % SLOTS_IN_CHUNK);

        entry->slot = code_behind(entry, slot) ? slot : 0;
    }
}

/* A MethodDesc knows how far into its chunk it is, which tells where they begin. */
static void find_first_entry(struct coreclr_entry *entry)
{
    const struct coreclr_layout *layout = &entry->clr->layout;
    struct memory_reader reader = process_reader(entry->clr->process);
    struct coreclr_definition definition;

    if (!layout->method_code_data || !coreclr_define_type(entry->clr, entry->type, &definition))
        return;

    uint64_t chunk = memory_pointer(&reader, definition.class, layout->class_chunks);

    for (int i = 0; chunk && i < MAX_CHUNKS;
         i++, chunk = memory_pointer(&reader, chunk, layout->chunk_next)) {
        uint64_t last = memory_field(&reader, chunk, layout->chunk_size, 1);

        for (uint64_t index = 0; index <= last && !entry->slot; index++) {
            uint64_t method = chunk + layout->chunk_bytes + index * METHOD_ALIGNMENT;

            if (memory_field(&reader, method, layout->method_chunk_index, 1) != index)
                continue;

            uint64_t slot =
                memory_pointer(&reader, method, layout->method_code_data) + layout->code_data_entry;

            entry->slot = code_behind(entry, slot) ? slot : 0;
        }
    }
}

bool coreclr_entry_update(struct coreclr_entry *entry)
{
    if (!entry->slot && entry->is_virtual)
        find_slot(entry);
    else if (!entry->slot)
        find_first_entry(entry);

    uint64_t code = entry->slot ? code_behind(entry, entry->slot) : 0;

    if (!code || code == entry->code)
        return false;
    entry->code = code;
    return true;
}

struct coreclr_entry coreclr_entry_of(const struct coreclr_view *clr, uint64_t type,
                                      struct il_code method, bool is_virtual)
{
    struct coreclr_entry entry = {clr, type, method.token, is_virtual};
    struct coreclr_definition definition;

    if (method.token && !coreclr_entry_update(&entry) && is_virtual &&
        coreclr_define_type(entry.clr, type, &definition))
        entry.code =
            coreclr_precompiled_entry(entry.clr, definition.module, method.image, method.token);
    return entry;
}

/* `count` if the statement there calls none of them. */
static size_t callee_at(const struct coreclr_entry *entry, uint64_t address,
                        const char *const *callees, size_t count)
{
    struct coreclr_definition definition;
    struct coreclr_code code;

    if (!coreclr_find_code(entry->clr, address, false, &code) ||
        !coreclr_define_type(entry->clr, entry->type, &definition))
        return count;

    const struct metadata *metadata = coreclr_metadata_of(entry->clr, definition.module);
    g_autofree struct il_body *body = metadata ? il_read(metadata, entry->token) : NULL;

    for (uint32_t i = 0; body && i < body->count; i++) {
        for (size_t which = 0; which < count && il_span_has(il_span_of_statement(code.info.il.span),
                                                            body->instructions[i].offset);
             which++) {
            if (!strcmp(metadata_member_name(metadata, body->instructions[i].token),
                        callees[which]))
                return which;
        }
    }
    return count;
}

void coreclr_entry_find_guards(const struct coreclr_entry *entry, uint64_t type,
                               const char *const *callees, size_t count, uint64_t *guards)
{
    uint64_t unplaced = 0;
    struct coreclr_code found;

    memset(guards, 0, count * sizeof(*guards));
    if (!entry->code || !coreclr_find_code(entry->clr, entry->code, false, &found) ||
        !found.info.is_jit)
        return;

    size_t size = MIN(found.info.function.size, MAX_BODY_BYTES);
    g_autofree uint8_t *bytes = g_malloc(size);
    struct cursor code =
        memory_prefix(process_memory(entry->clr->process), entry->code, bytes, size);

    for (int i = 0; i < MAX_GUARDS && (code.at = coreclr_next_guard(code, type)) < code.size;
         i++, code.at++) {
        size_t which = callee_at(entry, entry->code + code.at, callees, count);
        uint64_t *guard = which < count && !guards[which] ? &guards[which] : &unplaced;

        *guard = *guard ? *guard : entry->code + code.at;
    }
    /* The map counts the guard of a void call to whatever code lies before it. */
    guards[count - 1] = guards[count - 1] ? guards[count - 1] : unplaced;
}

int32_t coreclr_entry_find_this(const struct coreclr_entry *entry)
{
    uint8_t bytes[MAX_PROLOGUE_BYTES];

    return coreclr_home_of_this(
        memory_prefix(process_memory(entry->clr->process), entry->code, bytes, sizeof(bytes)));
}
