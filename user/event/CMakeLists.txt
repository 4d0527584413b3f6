add_layer(event SOURCES catalog.c fate_book.c printable.c stack_tree.c)
