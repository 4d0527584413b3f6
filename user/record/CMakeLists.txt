add_layer(record
    USES event runtime
    LIBRARIES bpf_programs)
