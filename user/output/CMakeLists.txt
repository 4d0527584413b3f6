add_layer(output
    SOURCES folded.c format.c human.c json.c text.c
    USES analysis
    LIBRARIES PkgConfig::JANSSON)
