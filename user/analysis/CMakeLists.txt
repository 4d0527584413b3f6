add_layer(analysis
    SOURCES
        activity.c call_tree.c collections.c comparison.c glance.c lifetimes.c live_history.c
        name_table.c patterns.c profile.c recording.c report.c sieve.c sites.c source_names.c
        tally.c threads.c verdict.c
    USES event
    LIBRARIES m)
