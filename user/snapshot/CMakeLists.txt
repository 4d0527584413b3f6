add_layer(snapshot USES runtime event)
