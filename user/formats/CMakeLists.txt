# The scripts of the page and of the SVG are each bundled into one, which the program embeds.
enable_language(ASM)
find_program(ESBUILD esbuild REQUIRED)
set(PAGE ${CMAKE_CURRENT_SOURCE_DIR}/page)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT main.js svg.js
    COMMAND ${ESBUILD} main.ts svg.ts --bundle --format=esm --target=es2022 --log-level=warning
        --outdir=${CMAKE_CURRENT_BINARY_DIR}
    WORKING_DIRECTORY ${PAGE}
    DEPENDS ${page_sources})
configure_file(page_files.S.in page_files.S @ONLY)
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.S)
set_source_files_properties(${page_files} PROPERTIES
    OBJECT_DEPENDS "${page_sources};${CMAKE_CURRENT_BINARY_DIR}/main.js")

add_layer(formats SOURCES ${page_files}
    USES analyses PkgConfig::JANSSON
    LIBRARIES m)
