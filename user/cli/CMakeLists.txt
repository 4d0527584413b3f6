add_layer(cli
    USES formats session)

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
if(TARGET allocbpf_marker)
    add_dependencies(allocbpf allocbpf_marker mono-profiler-allocbpf allocbpf_coreclr)
endif()
