add_layer(analyses
    USES report
    LIBRARIES m)
