add_layer(output
    SOURCES folded.c format.c human.c json.c text.c text_alloc.c text_cpu.c text_limits.c
    USES analysis
    LIBRARIES PkgConfig::JANSSON)
