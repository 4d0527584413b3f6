add_layer(cli
    SOURCES
        checkup.c doctor_command.c files.c findings.c help.c journal.c live_view.c logging_options.c
        memory_guard.c messages.c nearest.c options.c options_check.c options_set.c outputs.c place.c ps_command.c
        read_logs.c record_command.c report_command.c signals.c status_area.c stopper.c values.c
    USES log output record)

add_executable(allocbpf main.c)
target_link_libraries(allocbpf PRIVATE cli)
