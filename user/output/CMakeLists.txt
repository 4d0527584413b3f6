# The page's scripts share one scope. Each section adds itself to the page, in this order.
set(PAGE_SCRIPTS text.js elements.js theme.js tree.js summary.js timeline.js lanes.js flame.js
    neighbours.js table.js)

enable_language(ASM)
set(PAGE ${CMAKE_CURRENT_SOURCE_DIR}/page)
list(TRANSFORM PAGE_SCRIPTS REPLACE ".+" "        .incbin \"${PAGE}/\\0\"")
list(JOIN PAGE_SCRIPTS "\n" INCLUDE_PAGE_SCRIPTS)
configure_file(page_files.S.in page_files.S @ONLY)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.S)
set_source_files_properties(${page_files} PROPERTIES OBJECT_DEPENDS "${page_sources}")

add_layer(output
    SOURCES
        csv.c fit.c folded.c format.c html.c html_lanes.c human.c json.c json_stream.c live_table.c
        metric.c mprof.c mprof_file.c mprof_objects.c tables_calls.c text_calls.c
        pprof.c sample_spool.c speedscope.c svg.c table_changes.c tables.c tables_gc.c
        tables_heap.c tables_lifetimes.c tables_runtime.c tables_threads.c text.c text_alloc.c
        text_cpu.c text_diff.c text_gc.c text_heap.c text_lifetimes.c text_limits.c text_runtime.c
        text_threads.c trace.c ${page_files}
    USES analysis PkgConfig::JANSSON
    LIBRARIES PkgConfig::COMPRESSION m)
