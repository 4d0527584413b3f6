add_layer(event)
