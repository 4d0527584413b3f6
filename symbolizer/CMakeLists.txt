add_layer(symbolizer
    SOURCES
        binary/code_shapes.c binary/dataflow.c binary/elf_image.c binary/mapped_elf.c
        binary/pe_image.c binary/symbol_table.c binary/x86.c
        binary/usdt_notes.c
        coreclr/code_map.c coreclr/coreclr_managed.c coreclr/coreclr_names.c coreclr/layout.c
        coreclr/edited_metadata.c coreclr/loaded.c coreclr/perf_names.c coreclr/unwind_info.c
        mono/aot_image.c mono/jit_table.c mono/layout.c mono/mono_managed.c mono/mono_names.c
        mono/loaded.c mono/staged_call.c mono/unwind_ops.c
        container.c debug_file.c lazy_copy.c locator.c metadata.c names.c peephole.c perf_map.c
        perf_map_file.c proc.c listing.c process.c memory_reader.c symbolizer.c type_speller.c unwind.c
    LIBRARIES
        PkgConfig::ELFUTILS PkgConfig::CAPSTONE PkgConfig::JANSSON PkgConfig::COMPRESSION ${IBERTY})
