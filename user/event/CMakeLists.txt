add_layer(event SOURCES call_book.c catalog.c fate_book.c heap_graph.c name_match.c printable.c stack_tree.c)
