add_layer(cli
    USES log output record)

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
