add_layer(analysis
    SOURCES
        handoff.c
        activity.c call_tree.c calls.c collections.c comparison.c contention.c dominators.c glance.c lanes.c
        lifetimes.c live_history.c name_table.c object_graph.c patterns.c profile.c recording.c
        report.c root_paths.c shots.c sieve.c sites.c source_names.c tally.c threads.c timeline.c
        filter_check.c loaded.c process_table.c verdict.c
    USES event
    LIBRARIES m)
