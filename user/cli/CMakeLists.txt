add_layer(cli
    USES formats session readers)

# The prose of --help is kept as it is printed, and becomes C strings here.
file(GLOB pages CONFIGURE_DEPENDS help/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
    cmake_path(GET page STEM name)
    file(READ ${page} text HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" text ${text})
    string(APPEND texts "static const char ${name}_help[] = \"${text}\";\n")
endforeach()
file(GENERATE OUTPUT help_texts.h CONTENT "${texts}")
target_include_directories(cli SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
add_dependencies(allocbpf allocbpf-serve)
if(TARGET allocbpf_marker)
    add_dependencies(allocbpf allocbpf_marker mono-profiler-allocbpf allocbpf_coreclr)
endif()
