add_layer(log
    SOURCES extension.c log_file.c log_reader.c log_writer.c mlpd_buffer.c
    USES event
    LIBRARIES PkgConfig::COMPRESSION)
