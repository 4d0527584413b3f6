add_layer(analysis
    USES event
    LIBRARIES m)
