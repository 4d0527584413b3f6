# The page's scripts share one scope. Each section adds itself to the page, in this order.
set(PAGE_SCRIPTS text.js elements.js theme.js tree.js summary.js pool.js memory.js timeline.js lanes.js
    flame.js neighbours.js table.js)

enable_language(ASM)
set(PAGE ${CMAKE_CURRENT_SOURCE_DIR}/page)
list(TRANSFORM PAGE_SCRIPTS REPLACE ".+" "        .incbin \"${PAGE}/\\0\"")
list(JOIN PAGE_SCRIPTS "\n" INCLUDE_PAGE_SCRIPTS)
configure_file(page_files.S.in page_files.S @ONLY)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.S)
set_source_files_properties(${page_files} PROPERTIES OBJECT_DEPENDS "${page_sources}")

add_layer(formats SOURCES ${page_files}
    USES analyses PkgConfig::JANSSON
    LIBRARIES m)
