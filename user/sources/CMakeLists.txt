add_layer(sources
    USES record snapshot
    LIBRARIES bpf_programs m)
