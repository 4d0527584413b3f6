add_layer(record
    SOURCES
        holds.c exact/counter_check.c
        agents.c find_process.c kernel.c launch.c privileges.c recorder.c ring.c spawn.c stacks.c
        target.c uprobes.c watchpoint.c
        process_identity.c
        source.c alloc_source.c calls_source.c cpu_processes.c cpu_source.c exact_source.c gc_source.c
        gc_details_source.c jit_source.c lifetime_source.c notices.c sched_source.c shot_source.c
        throw_source.c unload_source.c usdt_source.c
        usdt.c
        lifetime/followed.c lifetime/follower.c
        sched/block_sites.c sched/cores.c sched/monitor_ids.c sched/thread_lives.c
        sched/thread_scan.c
        shots/control_file.c shots/memory_room.c shots/shot.c shots/shot_plan.c
        shots/memory_share.c
        exact/event_feed.c exact/loaded_names.c exact/marker_feed.c exact/teacher.c
        exact/thread_watches.c exact/window_merge.c exact/windows.c
        sampling/account.c sampling/budget.c sampling/buffer_walk.c sampling/estimator.c
        sampling/ledger.c sampling/orphans.c sampling/pacer.c sampling/scale.c
        sampling/site_memory.c sampling/site_search.c sampling/trap_cost.c
    USES event runtime
    LIBRARIES bpf_programs m)
