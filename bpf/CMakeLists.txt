# Each program becomes a skeleton: a header that holds the object, so allocbpf is one file.
find_program(CLANG NAMES clang clang-14 REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

set(flags -target bpf -mcpu=v3 -D__TARGET_ARCH_x86 -std=gnu11 -O2 -g ${WARNINGS}
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/vmlinux
    -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/user/sources
    -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
list(REMOVE_ITEM flags -Wmissing-prototypes)
list(JOIN flags "\n" lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt "${lines}\n") # for clang-tidy

file(GLOB files CONFIGURE_DEPENDS *.bpf.c ${PROJECT_SOURCE_DIR}/user/sources/*/*.bpf.c)
foreach(file ${files})
    cmake_path(GET file STEM program)
    add_custom_command(
        OUTPUT ${program}.skel.h
        BYPRODUCTS ${program}.debug.o ${program}.bpf.o
        COMMAND ${CLANG} ${flags} -MD -MF ${program}.d -MT ${program}.skel.h
                -c ${file} -o ${program}.debug.o
        # Linking keeps the BTF and drops the DWARF.
        COMMAND ${BPFTOOL} gen object ${program}.bpf.o ${program}.debug.o
        COMMAND ${BPFTOOL} gen skeleton ${program}.bpf.o name ${program}_bpf > ${program}.skel.h
        DEPENDS ${file}
        DEPFILE ${program}.d
        VERBATIM)
    list(APPEND skeletons ${program}.skel.h)
endforeach()

add_library(bpf_programs INTERFACE ${skeletons})
target_include_directories(bpf_programs SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bpf_programs INTERFACE PkgConfig::LIBBPF)
