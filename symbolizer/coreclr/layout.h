/* Where the fields of CoreCLR's structures are. .NET 10 describes them all in its contract
 * descriptor, 9 some and 8 none, so there is a table for each version, which the descriptor
 * overrides. */
#pragma once

#include "process/process.h"

#define CORECLR_FIRST_MAJOR 8
#define CORECLR_LAST_MAJOR 10

/* Offsets in bytes, by the descriptor's name for their structure. */
struct coreclr_layout {
    unsigned major;
    char version[32];

    uint32_t fragment_next, fragment_begin, fragment_end, fragment_section;
    uint32_t section_begin, section_flags, section_module, section_heap;
    uint32_t heap_start, heap_end, heap_map_base, heap_map;
    uint32_t header_debug_info, header_method, header_part_count, header_parts;
    uint32_t image_header, image_composite, image_parts, image_part_count, image_entry_points;
    uint32_t map_buckets;

    uint32_t method_token, method_chunk_index, method_flags, method_dynamic_name;
    uint32_t method_code_data, code_data_entry, class_chunks, chunk_next,
        chunk_size; /* the first two from 10 on */
    uint32_t chunk_bytes, chunk_type, chunk_token;
    uint32_t type_flags, type_base_size, type_flags2, type_virtual_count, type_module;
    uint32_t type_class, type_arguments, class_type, pointer_target;
    uint32_t type_parent, type_auxiliary, type_bytes, class_fields;
    uint32_t module_base, module_image, module_file; /* the first is 0 on .NET 8 */
    uint32_t module_references, module_types, module_type_table;
    uint32_t lookup_next, lookup_entries, lookup_count;
    uint32_t table_buckets, table_count, entry_type, entry_next;
    uint32_t domain_assemblies, module_methods, module_loader, loader_handle;
    uint32_t store_threads, thread_link, thread_stack, thread_locals, thread_statics;

    uint64_t code_map; /* an address in the process, or 0 if g_dacTable begins with it */
};

/* All that is needed to read one process's runtime. */
struct coreclr_view {
    struct process *process;
    const struct module *module;
    struct coreclr_layout layout;
    struct page_cache *pages; /* for names; mostly NULL */
    GHashTable *modules; /* from metadata_table_new, by Module. Clear it when one may be unloaded */
};

/* The table for a version that has one. */
void coreclr_layout_of(unsigned major, struct coreclr_layout *layout);

/* The table for the version of `image`. Fills in `version` also when it fails. */
bool coreclr_layout_find(const struct elf_image *image, struct coreclr_layout *layout,
                         GError **error);

/* Takes what the process's descriptor says, if it has one. Returns false if that makes no sense. */
bool coreclr_layout_read_descriptor(struct coreclr_view *clr);

/* The same for the descriptor's text. `code_map_index` gets the place of that address among the
 * descriptor's pointers, or -1. */
bool coreclr_layout_apply(struct coreclr_layout *layout, struct cursor json,
                          int64_t *code_map_index);
