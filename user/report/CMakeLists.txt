add_layer(report
    USES event
    LIBRARIES m)
