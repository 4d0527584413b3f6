add_layer(event SOURCES catalog.c printable.c stack_tree.c)
