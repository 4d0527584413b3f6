add_layer(log
    USES event
    LIBRARIES PkgConfig::COMPRESSION)
