add_layer(symbols USES symbolizer event)
