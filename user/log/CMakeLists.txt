add_layer(log
    SOURCES
        backtrace_memo.c extension.c log_header.c log_heap.c log_input.c log_merge.c log_monitors.c
        buffer_sum.c loaded_batch.c
        log_output.c write_queue.c
        log_names.c log_pieces.c log_reader.c log_records.c log_writer.c mlpd_buffer.c mono_log.c
        mono_objects.c span_batch.c survivors.c
    USES event
    LIBRARIES PkgConfig::COMPRESSION)
