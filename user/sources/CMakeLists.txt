add_layer(sources
    USES record
    LIBRARIES bpf_programs m)
