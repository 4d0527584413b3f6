add_layer(symbolizer
    LIBRARIES
        PkgConfig::ELFUTILS PkgConfig::CAPSTONE PkgConfig::JANSSON PkgConfig::COMPRESSION ${IBERTY})
