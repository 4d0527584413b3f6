add_layer(runtime
    USES symbolizer)
