# These go into other people's processes, so they link the C library at most, and are never built with
# a sanitizer.
include(CheckIncludeFile)
check_include_file(sys/sdt.h HAS_SDT_HEADER)
if(NOT HAS_SDT_HEADER)
    unset(HAS_SDT_HEADER CACHE)
    message(WARNING "The marker library and --calls are left out: install systemtap-sdt-dev")
    return()
endif()
enable_language(ASM)

function(add_agent name directory)
    add_library(${name} SHARED ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-stack-protector)
    set_target_properties(${name} PROPERTIES LINK_OPTIONS "" LIBRARY_OUTPUT_DIRECTORY ${directory})
endfunction()

add_agent(allocbpf_marker ${PROJECT_BINARY_DIR} marker.c activities.c)
target_link_options(allocbpf_marker PRIVATE -nostdlib)

add_agent(mono-profiler-allocbpf ${PROJECT_BINARY_DIR}/agents hooks.c mono_calls.c)
add_agent(allocbpf_coreclr ${PROJECT_BINARY_DIR}/agents
          hooks.c coreclr_calls.c coreclr_methods.c ${CPU}/coreclr_stubs.S)
# A hook may call nothing, not even for its thread's variables.
set_source_files_properties(hooks.c PROPERTIES
    COMPILE_OPTIONS "-mgeneral-regs-only;-ftls-model=initial-exec")
set_target_properties(mono-profiler-allocbpf allocbpf_coreclr PROPERTIES C_VISIBILITY_PRESET hidden)
