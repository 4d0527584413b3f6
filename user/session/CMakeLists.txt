add_layer(session USES log sources symbols)
