add_layer(cli
    SOURCES
        help.c messages.c options.c outputs.c ps_command.c record_command.c report_command.c values.c
    USES log output record
    LIBRARIES PkgConfig::JANSSON)

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
