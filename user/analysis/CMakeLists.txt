add_layer(analysis SOURCES allocations.c collections.c name_table.c profile.c report.c USES event LIBRARIES m)
