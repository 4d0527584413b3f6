cmake_minimum_required(VERSION 3.20)
project(allocbpf VERSION 0.1.0 LANGUAGES C)

option(ALLOCBPF_TESTS "Build the unit tests, and treat warnings as errors" OFF)
option(ALLOCBPF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(WARNINGS -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
    -Wno-missing-field-initializers)
if(ALLOCBPF_TESTS)
    list(APPEND WARNINGS -Werror)
endif()
add_compile_options(${WARNINGS} -fstack-protector-strong)
add_compile_definitions(_GNU_SOURCE ALLOCBPF_VERSION="${PROJECT_VERSION}")
if(ALLOCBPF_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.70)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf>=1.1)
pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libelf libdw)
pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET zlib liblzma)
find_library(IBERTY iberty REQUIRED)

# A layer sees its own headers and those of the layers that it USES, and no others: an include
# against the arrows of docs/architecture.md does not compile.
function(add_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;LIBRARIES")
    add_library(${name} STATIC ${layer_SOURCES})
    target_include_directories(${name} PUBLIC .)
    target_link_libraries(${name} PUBLIC contracts ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()

add_subdirectory(include)
add_subdirectory(bpf)
add_subdirectory(symbolizer)
foreach(layer event log analysis output runtime record cli agent)
    add_subdirectory(user/${layer})
endforeach()
if(ALLOCBPF_TESTS)
    add_subdirectory(tests)
endif()
