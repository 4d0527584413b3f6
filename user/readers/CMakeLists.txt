add_layer(readers USES snapshot)
