add_layer(event
    LIBRARIES PkgConfig::COMPRESSION m)
