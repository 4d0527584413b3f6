add_layer(cli
    SOURCES help.c messages.c options.c outputs.c record_command.c report_command.c values.c
    USES log output record)

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
