add_layer(analysis
    SOURCES collections.c ignore.c name_table.c profile.c report.c sites.c tally.c threads.c verdict.c
    USES event
    LIBRARIES m)
