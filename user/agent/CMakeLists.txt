# It goes into other people's processes, so it links nothing and is never built with a sanitizer.
include(CheckIncludeFile)
check_include_file(sys/sdt.h HAS_SDT_HEADER)
if(NOT HAS_SDT_HEADER)
    unset(HAS_SDT_HEADER CACHE)
    message(WARNING "liballocbpf_marker.so is left out: install systemtap-sdt-dev for sys/sdt.h")
    return()
endif()

add_library(allocbpf_marker SHARED marker.c)
target_include_directories(allocbpf_marker PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(allocbpf_marker PRIVATE -fno-sanitize=all -fno-stack-protector)
set_target_properties(allocbpf_marker PROPERTIES
    LINK_OPTIONS -nostdlib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
