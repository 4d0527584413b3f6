#include "layout.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <jansson.h>
#include <stddef.h>

#define VERSION_MARK "@(#)Version "
#define DESCRIPTOR_MAGIC "DNCCDAC"
#define MAX_DESCRIPTOR_BYTES (1024 * KIB)
#define MAX_FIELD_OFFSET 65535

#define FIELD(name) offsetof(struct coreclr_layout, name)

static const struct field {
    const char *type, *name;
    size_t place;
    uint16_t offsets[CORECLR_LAST_MAJOR - CORECLR_FIRST_MAJOR + 1];
} fields[] = {
    {"RangeSectionFragment", "Next", FIELD(fragment_next), {0, 0, 0}},
    {"RangeSectionFragment", "RangeBegin", FIELD(fragment_begin), {8, 8, 8}},
    {"RangeSectionFragment", "RangeEndOpen", FIELD(fragment_end), {16, 16, 16}},
    {"RangeSectionFragment", "RangeSection", FIELD(fragment_section), {24, 24, 24}},
    {"RangeSection", "RangeBegin", FIELD(section_begin), {0, 0, 0}},
    {"RangeSection", "Flags", FIELD(section_flags), {16, 16, 16}},
    {"RangeSection", "R2RModule", FIELD(section_module), {32, 32, 32}},
    {"RangeSection", "HeapList", FIELD(section_heap), {40, 40, 40}},
    {"CodeHeapListNode", "StartAddress", FIELD(heap_start), {16, 16, 16}},
    {"CodeHeapListNode", "EndAddress", FIELD(heap_end), {24, 24, 24}},
    {"CodeHeapListNode", "MapBase", FIELD(heap_map_base), {32, 32, 32}},
    {"CodeHeapListNode", "HeaderMap", FIELD(heap_map), {40, 40, 40}},
    {"RealCodeHeader", "DebugInfo", FIELD(header_debug_info), {0, 0, 0}},
    {"RealCodeHeader", "MethodDesc", FIELD(header_method), {24, 24, 24}},
    {"RealCodeHeader", "NumUnwindInfos", FIELD(header_part_count), {32, 32, 32}},
    {"RealCodeHeader", "UnwindInfos", FIELD(header_parts), {36, 36, 36}},
    {"ReadyToRunInfo", "ReadyToRunHeader", FIELD(image_header), {16, 16, 16}},
    {"ReadyToRunInfo", "CompositeInfo", FIELD(image_composite), {40, 40, 40}},
    {"ReadyToRunInfo", "RuntimeFunctions", FIELD(image_parts), {80, 80, 80}},
    {"ReadyToRunInfo", "NumRuntimeFunctions", FIELD(image_part_count), {88, 88, 88}},
    {"ReadyToRunInfo", "EntryPointToMethodDescMap", FIELD(image_entry_points), {432, 432, 360}},
    {"HashMap", "Buckets", FIELD(map_buckets), {16, 16, 16}},
    {"MethodDesc", "Flags3AndTokenRemainder", FIELD(method_token), {0, 0, 0}},
    {"MethodDesc", "ChunkIndex", FIELD(method_chunk_index), {2, 2, 2}},
    {"MethodDesc", "Flags", FIELD(method_flags), {6, 6, 6}},
    {"DynamicMethodDesc", "MethodName", FIELD(method_dynamic_name), {24, 32, 32}},
    {"MethodDescChunk", "!", FIELD(chunk_bytes), {24, 24, 24}},
    {"MethodDescChunk", "MethodTable", FIELD(chunk_type), {0, 0, 0}},
    {"MethodDescChunk", "FlagsAndTokenRange", FIELD(chunk_token), {18, 18, 18}},
    {"MethodDescChunk", "Next", FIELD(chunk_next), {8, 8, 8}},
    {"MethodDescChunk", "Size", FIELD(chunk_size), {16, 16, 16}},
    {"MethodDesc", "CodeData", FIELD(method_code_data), {0, 0, 8}},
    {"MethodDescCodeData", "TemporaryEntryPoint", FIELD(code_data_entry), {0, 0, 8}},
    {"EEClass", "MethodDescChunk", FIELD(class_chunks), {32, 32, 32}},
    {"MethodTable", "MTFlags", FIELD(type_flags), {0, 0, 0}},
    {"MethodTable", "BaseSize", FIELD(type_base_size), {4, 4, 4}},
    {"MethodTable", "MTFlags2", FIELD(type_flags2), {8, 8, 8}},
    {"MethodTable", "NumVirtuals", FIELD(type_virtual_count), {12, 12, 12}},
    {"MethodTable", "Module", FIELD(type_module), {24, 24, 24}},
    {"MethodTable", "EEClassOrCanonMT", FIELD(type_class), {40, 40, 40}},
    {"MethodTable", "PerInstInfo", FIELD(type_arguments), {48, 48, 48}},
    {"EEClass", "MethodTable", FIELD(class_type), {16, 16, 16}},
    {"MethodTable", "ParentMethodTable", FIELD(type_parent), {16, 16, 16}},
    {"MethodTable", "AuxiliaryData", FIELD(type_auxiliary), {32, 32, 32}},
    {"MethodTable", "!", FIELD(type_bytes), {64, 64, 64}},
    {"EEClass", "FieldDescList", FIELD(class_fields), {24, 24, 24}},
    {"ParamTypeDesc", "TypeArg", FIELD(pointer_target), {8, 16, 16}},
    {"Module", "Base", FIELD(module_base), {0, 288, 224}},
    {"Module", "ReadyToRunInfo", FIELD(module_image), {1152, 984, 704}},
    {"Module", "PEAssembly", FIELD(module_file), {272, 280, 216}},
    {"Module", "ManifestModuleReferencesMap", FIELD(module_references), {40, 40, 40}},
    {"Module", "TypeDefToMethodTableMap", FIELD(module_types), {752, 624, 416}},
    {"Module", "AvailableTypeParams", FIELD(module_type_table), {968, 808, 600}},
    {"ModuleLookupMap", "Next", FIELD(lookup_next), {0, 0, 0}},
    {"ModuleLookupMap", "TableData", FIELD(lookup_entries), {8, 8, 8}},
    {"ModuleLookupMap", "Count", FIELD(lookup_count), {16, 16, 16}},
    {"EETypeHashTable", "Buckets", FIELD(table_buckets), {16, 16, 16}},
    {"EETypeHashTable", "Count", FIELD(table_count), {24, 24, 24}},
    {"EETypeHashTable", "VolatileEntryValue", FIELD(entry_type), {0, 0, 0}},
    {"EETypeHashTable", "VolatileEntryNextEntry", FIELD(entry_next), {8, 8, 8}},
    {"AppDomain", "DomainAssemblyList", FIELD(domain_assemblies), {2544, 1824, 576}},
    {"Module", "MethodDefToDescMap", FIELD(module_methods), {784, 656, 448}},
    {"Module", "LoaderAllocator", FIELD(module_loader), {248, 248, 176}},
    {"LoaderAllocator", "ObjectHandle", FIELD(loader_handle), {976, 1128, 752}},
    {"ThreadStore", "FirstThreadLink", FIELD(store_threads), {160, 160, 88}},
    {"Thread", "LinkNext", FIELD(thread_link), {232, 112, 112}},
    {"Thread", "CachedStackBase", FIELD(thread_stack), {248, 120, 120}},
    {"Thread", "RuntimeThreadLocals", FIELD(thread_locals), {0, 32, 32}},
    {"Thread", "ThreadLocalDataPtr", FIELD(thread_statics), {1080, 928, 568}},
};

/* The file's version is as 9.0.425.16305: its third number is the patch, and then the year. */
static void read_version(const struct elf_image *image, struct coreclr_layout *layout)
{
    uint64_t address = elf_image_find_string(image, VERSION_MARK);
    struct cursor bytes = elf_image_bytes(image, address);
    const char *mark = address ? strstr(cursor_string(&bytes), VERSION_MARK) : NULL;
    g_auto(GStrv) parts = g_strsplit(mark ? mark + strlen(VERSION_MARK) : "", ".", 4);
    unsigned numbers[3];

    if (g_strv_length(parts) <= G_N_ELEMENTS(numbers))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = (uint16_t)g_ascii_strtoull(parts[i], NULL, 10);
    layout->major = numbers[0];
    g_snprintf(layout->version, sizeof(layout->version), "%u.%u.%u", numbers[0], numbers[1],
               numbers[2] / 100);
}

void coreclr_layout_of(unsigned major, struct coreclr_layout *layout)
{
    layout->major = major;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        G_STRUCT_MEMBER(uint32_t, layout, fields[i].place) =
            fields[i].offsets[major - CORECLR_FIRST_MAJOR];
}

bool coreclr_layout_find(const struct elf_image *image, struct coreclr_layout *layout,
                         GError **error)
{
    *layout = (struct coreclr_layout){0};
    read_version(image, layout);
    if (layout->major < CORECLR_FIRST_MAJOR || layout->major > CORECLR_LAST_MAJOR)
        return fail(error, ERROR_UNKNOWN_BUILD, "its version is not one that allocbpf knows");
    coreclr_layout_of(layout->major, layout);
    return true;
}

/* A value stands alone, or first in an array beside its type; an index is in one array more. */
static const json_t *unwrapped(const json_t *value)
{
    while (json_is_array(value))
        value = json_array_get(value, 0);
    return json_is_integer(value) ? value : NULL;
}

bool coreclr_layout_apply(struct coreclr_layout *layout, struct cursor json,
                          int64_t *code_map_index)
{
    json_t *root = json_loadb((const char *)json.bytes, json.size, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *types = json_object_get(root, "types");
    const json_t *code_map = unwrapped(
        json_object_get(json_object_get(root, "globals"), "ExecutionManagerCodeRangeMapAddress"));
    bool makes_sense = types != NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const json_t *offset =
            unwrapped(json_object_get(json_object_get(types, fields[i].type), fields[i].name));

        makes_sense &= (uint64_t)json_integer_value(offset) <= MAX_FIELD_OFFSET;
        if (offset && makes_sense)
            G_STRUCT_MEMBER(uint32_t, layout, fields[i].place) =
                (uint32_t)json_integer_value(offset);
    }
    *code_map_index = code_map ? json_integer_value(code_map) : -1;
    json_decref(root);
    return makes_sense;
}

/* From the file, since a dump may lack the page that the loader has relocated. */
bool coreclr_layout_read_descriptor(struct coreclr_view *clr)
{
    const struct elf_image *image = clr->module->image;
    uint64_t address = elf_image_export(image, "DotNetRuntimeContractDescriptor");
    struct descriptor {
        char magic[sizeof(DESCRIPTOR_MAGIC)];
        uint32_t flags, json_bytes;
        uint64_t json;
        uint32_t pointer_count, padding;
        uint64_t pointers;
    } descriptor;
    struct cursor head = elf_image_bytes(image, address);
    const uint8_t *stored = cursor_take(&head, sizeof(descriptor));
    int64_t index = -1;

    if (!address || !stored)
        return !address;
    memcpy(&descriptor, stored, sizeof(descriptor));

    struct cursor json = elf_image_bytes(
        image, elf_image_pointer(image, address + offsetof(struct descriptor, json)));
    uint64_t pointers = elf_image_pointer(image, address + offsetof(struct descriptor, pointers));

    if (memcmp(descriptor.magic, DESCRIPTOR_MAGIC, sizeof(descriptor.magic)) != 0 ||
        descriptor.json_bytes - 1 >= MAX_DESCRIPTOR_BYTES ||
        !coreclr_layout_apply(&clr->layout, cursor_part(&json, descriptor.json_bytes), &index))
        return false;
    if (index < 0 || index >= descriptor.pointer_count)
        return true;

    uint64_t code_map = elf_image_pointer(image, pointers + 8 * (uint64_t)index);

    clr->layout.code_map = clr->module->bias + code_map;
    return code_map != 0;
}
