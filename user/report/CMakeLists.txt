add_layer(report
    USES event)
