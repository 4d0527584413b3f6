#include "entry_points.h"

#include "code_map.h"
#include "coreclr_managed.h"
#include "coreclr_names.h"

#define MAX_STUBS 4 /* in a row: one that forwards, and one that counts calls, are usual */
#define SLOTS_IN_CHUNK 8
#define SLOTS_OF_OBJECT 4
#define MAX_SLOTS 64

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

bool coreclr_entry_update(struct coreclr_entry *entry)
{
    if (!entry->slot)
        find_slot(entry);

    uint64_t code = entry->slot ? code_behind(entry, entry->slot) : 0;

    if (!code || code == entry->code)
        return false;
    entry->code = code;
    return true;
}

struct coreclr_entry coreclr_entry_of(const struct managed *managed, uint64_t type,
                                      struct il_code method)
{
    struct coreclr_entry entry = {coreclr_view_of(managed), type, method.token};
    struct coreclr_definition definition;

    if (method.token && !coreclr_entry_update(&entry) &&
        coreclr_define_type(entry.clr, type, &definition))
        entry.code =
            coreclr_precompiled_entry(entry.clr, definition.module, method.image, method.token);
    return entry;
}
