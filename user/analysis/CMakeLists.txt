add_layer(analysis
    SOURCES collections.c name_table.c profile.c report.c sites.c threads.c
    USES event
    LIBRARIES m)
